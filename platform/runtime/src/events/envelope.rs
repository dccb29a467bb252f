use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{Error, Result, Time, Trace};

/// A chain of events longer than this is taken for a loop.
const HOP_LIMIT: u8 = 16;

/// An event in the JSON format of CloudEvents 1.0.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Envelope {
    pub specversion: SpecVersion,
    /// The same on every delivery.
    pub id: Uuid,
    /// `/banyan/` and the module.
    pub source: String,
    #[serde(rename = "type")]
    pub kind: String,
    /// The key: events with one subject are handled in order.
    pub subject: String,
    #[schema(value_type = String, format = DateTime)]
    pub time: Time,
    /// The version of this type's data.
    pub dataversion: u32,
    /// Its place in its module's log, counting from 1 with no gaps. Text, as CloudEvents integers are 32-bit.
    pub position: String,
    pub traceparent: String,
    /// How many events led to this one.
    pub hops: u8,
    #[schema(value_type = Object)]
    pub data: Box<RawValue>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub enum SpecVersion {
    #[serde(rename = "1.0")]
    V1,
}

/// An event as a handler gets it.
#[derive(Clone, Debug)]
pub struct Delivery<T> {
    pub id: Uuid,
    pub kind: &'static str,
    /// Its place in its module's log.
    pub position: i64,
    pub time: Time,
    /// The cause of whatever is published in response.
    pub trace: Trace,
    pub data: T,
}

impl Envelope {
    /// `known` holds the types that the subscriber asked for, each with the version that it reads.
    pub(super) fn open<T: DeserializeOwned>(&self, known: &[(&'static str, u32)]) -> Result<Delivery<T>> {
        if self.hops >= HOP_LIMIT {
            metrics::counter!("banyan_event_loops_total").increment(1);
            return Err(Error::fault(format!("{HOP_LIMIT} events led to this one, which looks like a loop")));
        }
        let Some(&(kind, _)) = known.iter().find(|known| **known == (self.kind.as_str(), self.dataversion)) else {
            return Err(Error::fault(format!("version {} of {} is not known here", self.dataversion, self.kind)));
        };
        let trace = Trace { hops: self.hops + 1, ..self.traceparent.parse().unwrap_or_else(|_| Trace::start()) };
        let (position, data) = (self.position.parse().map_err(Error::fault)?, serde_json::from_str(self.data.get())?);
        Ok(Delivery { id: self.id, kind, position, time: self.time, trace, data })
    }
}
