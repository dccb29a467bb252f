//! A module's reading of a topic that outside systems write to.

use std::sync::Arc;

use async_trait::async_trait;
use serde::de::DeserializeOwned;

use super::Broker;
use crate::Result;
use crate::http::parse_json;

/// What [`Wiring::consumes`](crate::Wiring::consumes) needs.
#[async_trait]
pub trait Consumer: Send + Sync + 'static {
    /// Read from JSON as a request's body is. A record that does not fit is refused.
    type Record: DeserializeOwned + Send;

    /// Applies or refuses each record, in order. After an error or a crash the same records come
    /// again, so applying one twice must do no harm.
    async fn apply(&self, records: Vec<Self::Record>) -> Result<Vec<Result<(), String>>>;
}

pub(crate) async fn consume<C: Consumer>(broker: Arc<dyn Broker>, topic: String, consumer: Arc<C>) -> Result<()> {
    let mut inlet = broker.inlet(&topic).await?;
    loop {
        let mut records = Vec::new();
        let read = |bytes: &Vec<u8>| parse_json(bytes).map(|record| records.push(record)).map_err(|it| it.to_string());
        let mut outcomes: Vec<_> = inlet.next().await?.iter().map(read).collect();
        let applied = consumer.apply(records).await?;
        outcomes.iter_mut().filter(|read| read.is_ok()).zip(applied).for_each(|(read, applied)| *read = applied);

        let refusals: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).collect();
        if let Some(first) = refusals.first() {
            tracing::warn!(topic, count = refusals.len(), first, "records were refused");
        }
        for (outcome, count) in [("applied", outcomes.len() - refusals.len()), ("refused", refusals.len())] {
            metrics::counter!("banyan_inbound_records_total", "topic" => topic.clone(), "outcome" => outcome)
                .increment(count as u64);
        }
        inlet.settle(outcomes).await?;
    }
}
