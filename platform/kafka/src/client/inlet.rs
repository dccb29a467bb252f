//! Reading an outside topic as one member of a consumer group, which shares out its partitions.

use std::sync::Arc;

use async_trait::async_trait;
use banyan_platform::Result;
use banyan_platform::events::Inlet;
use futures_util::FutureExt;
use rdkafka::Message;
use rdkafka::consumer::{CommitMode, Consumer, StreamConsumer};
use rdkafka::message::{Header, OwnedHeaders, OwnedMessage};

use super::connection::{Cluster, Context, Detached, blocking};
use super::outlet::Writer;

const BATCH_RECORDS: usize = 1_000;
const BATCH_BYTES: usize = 4 << 20;
/// A reason may quote the record.
const REASON_BYTES: usize = 1_000;

pub(super) struct GroupMember {
    consumer: Arc<Detached<StreamConsumer<Context>>>,
    context: Context,
    refused: Writer,
    unsettled: Vec<OwnedMessage>,
}

impl GroupMember {
    /// The group has the topic's name.
    pub(super) async fn join(cluster: &Cluster, topic: String) -> Result<Self> {
        let refused = Writer::open(cluster, format!("{topic}.refused")).await?;
        let context = refused.context.clone();
        cluster.create_topic(&context, &topic).await?;
        let options = [
            ("group.id", topic.as_str()),
            ("enable.auto.commit", "false"),
            ("auto.offset.reset", "earliest"),
            // The least that a broker allows by default.
            ("session.timeout.ms", "6000"),
            ("heartbeat.interval.ms", "1000"),
            ("queued.max.messages.kbytes", "8192"),
            ("fetch.queue.backoff.ms", "10"),
        ];
        let consumer: Detached<StreamConsumer<_>> = Detached::new(cluster.client(&context, &options)?);
        consumer.subscribe(&[&topic]).map_err(|error| context.outage(error))?;
        Ok(Self { consumer: Arc::new(consumer), context, refused, unsettled: Vec::new() })
    }
}

#[async_trait]
impl Inlet for GroupMember {
    async fn next(&mut self) -> Result<Vec<Vec<u8>>> {
        let (mut bytes, mut rebalances) = (0, self.context.rebalances());
        while self.unsettled.len() < BATCH_RECORDS && bytes < BATCH_BYTES {
            let received = self.consumer.recv();
            let received = if self.unsettled.is_empty() { Some(received.await) } else { received.now_or_never() };
            // Their partitions may be another member's now, who starts from the committed offsets.
            if std::mem::replace(&mut rebalances, self.context.rebalances()) != rebalances {
                self.unsettled.clear();
            }
            match received {
                Some(Ok(message)) => {
                    bytes += message.payload_len();
                    self.unsettled.push(message.detach());
                }
                Some(Err(error)) => return Err(self.context.outage(error)),
                None if self.unsettled.is_empty() => {}
                None => break,
            }
        }
        Ok(self.unsettled.iter().map(|message| message.payload().unwrap_or_default().to_vec()).collect())
    }

    async fn settle(&mut self, outcomes: Vec<Result<(), String>>) -> Result<()> {
        let mut queued = Vec::new();
        for (message, outcome) in self.unsettled.drain(..).zip(outcomes) {
            let Err(reason) = outcome else { continue };
            let origin = format!("{}:{}", message.partition(), message.offset());
            let headers = OwnedHeaders::new()
                .insert(Header { key: "reason", value: Some(&reason[..reason.floor_char_boundary(REASON_BYTES)]) })
                .insert(Header { key: "origin", value: Some(&origin) });
            let (key, value) = (message.key(), message.payload());
            let fits = key.unwrap_or_default().len() + value.unwrap_or_default().len() <= self.refused.room;
            queued.push(self.refused.queue(key.filter(|_| fits), value.filter(|_| fits), headers)?);
        }
        self.refused.delivered(queued).await?;
        let (consumer, context) = (Arc::clone(&self.consumer), self.context.clone());
        blocking(move || consumer.commit_consumer_state(CommitMode::Sync).map_err(|error| context.outage(error))).await
    }
}
