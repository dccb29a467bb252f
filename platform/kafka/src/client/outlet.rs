//! Writing to a topic.

use async_trait::async_trait;
use banyan_platform::Result;
use banyan_platform::events::{Entry, Outlet};
use rdkafka::message::OwnedHeaders;
use rdkafka::producer::{DeliveryFuture, FutureProducer, FutureRecord};

use super::connection::{Cluster, Context, Detached, TIMEOUT};
use super::record::{self, Shared};

/// Kept free in a record for its key and its headers.
const HEADROOM: usize = 8 << 10;

pub(super) struct Writer {
    producer: Detached<FutureProducer<Context>>,
    pub context: Context,
    topic: String,
    /// The longest value that a record may have.
    pub room: usize,
}

impl Writer {
    /// Creates the topic if there is none.
    pub(super) async fn open(cluster: &Cluster, topic: String) -> Result<Self> {
        let (context, limit) = (Context::default(), cluster.settings.max_record_bytes);
        let options = [
            // The brokers then keep the order through retries, and all in-sync replicas must have a record.
            ("enable.idempotence", "true"),
            // As Java's clients do, so that others can tell a key's partition.
            ("partitioner", "murmur2_random"),
            ("compression.type", "lz4"),
            ("message.max.bytes", &limit.to_string()),
            ("message.timeout.ms", &TIMEOUT.as_millis().to_string()),
        ];
        let producer = Detached::new(cluster.client(&context, &options)?);
        cluster.create_topic(&context, &topic).await?;
        Ok(Self { producer, context, topic, room: (limit as usize).saturating_sub(HEADROOM) })
    }

    pub(super) fn queue(
        &self,
        key: Option<&[u8]>,
        payload: Option<&[u8]>,
        headers: OwnedHeaders,
    ) -> Result<DeliveryFuture> {
        let record = FutureRecord { key, payload, headers: Some(headers), ..FutureRecord::to(&self.topic) };
        self.producer.send_result(record).map_err(|(error, _)| self.context.outage(error))
    }

    pub(super) async fn delivered(&self, queued: Vec<DeliveryFuture>) -> Result<()> {
        for delivery in queued {
            let report = delivery.await.map_err(|error| self.context.outage(error))?;
            report.map_err(|(error, _)| self.context.outage(error))?;
        }
        Ok(())
    }
}

#[async_trait]
impl Outlet for Writer {
    async fn send(&self, entries: &[Entry]) -> Result<()> {
        let mut queued = Vec::new();
        for Entry { span, events } in entries {
            let Some(shared) = events.first().map(|event| Shared::new(*span, event)) else { continue };
            for event in events {
                let data = Some(event.data.get().as_bytes()).filter(|data| data.len() <= self.room);
                let headers = record::headers(event, &shared, data.is_some());
                queued.push(self.queue(Some(event.subject.as_bytes()), data, headers)?);
            }
        }
        self.delivered(queued).await
    }
}
