//! Finds where in a topic a log's position is. Readers store no offsets, so nothing ties a cursor to
//! one topic or one cluster. A wrong guess costs only time, because a reader notices what it lacks.

use std::time::Instant;

use banyan_platform::Result;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

use super::connection::{Cluster, Context, TIMEOUT};
use super::record::Record;

/// So few records are quicker read than searched.
const FIRST_STEP: i64 = 2_000;

pub(super) struct Start {
    pub partition: i32,
    pub offset: i64,
    /// The partition's end at the time of the search.
    pub end: i64,
}

/// For each partition, an offset before all its events after `position`. It blocks.
pub(super) fn seek(cluster: &Cluster, topic: &str, position: Option<i64>) -> Result<Vec<Start>> {
    let context = Context::default();
    let options = [("fetch.wait.max.ms", "10"), ("max.partition.fetch.bytes", "1024"), ("queued.min.messages", "1")];
    let consumer: BaseConsumer<_> = cluster.reader(&context, &options)?;
    let start = |partition| {
        let (first, end) = consumer.fetch_watermarks(topic, partition, TIMEOUT)?;
        let Some(position) = position else { return Ok(Start { partition, offset: end, end }) };
        // Most readers are near the end, so it steps back from there, twice as far each time.
        let mut step = FIRST_STEP;
        while end - step > first && position_at(&consumer, topic, partition, end - step)?.is_none_or(|at| at > position)
        {
            step *= 2;
        }
        Ok(Start { partition, offset: first.max(end - step), end })
    };
    let starts = consumer.fetch_metadata(Some(topic), TIMEOUT).and_then(|metadata| {
        match metadata.topics().first().map(|topic| topic.partitions()) {
            None | Some([]) => Err(KafkaError::MetadataFetch(RDKafkaErrorCode::UnknownTopic)),
            Some(partitions) => partitions.iter().map(|partition| start(partition.id())).collect(),
        }
    });
    starts.map_err(|error| context.outage(error))
}

fn position_at(consumer: &BaseConsumer<Context>, topic: &str, partition: i32, offset: i64) -> KafkaResult<Option<i64>> {
    let mut assignment = TopicPartitionList::new();
    assignment.add_partition_offset(topic, partition, Offset::Offset(offset))?;
    consumer.assign(&assignment)?;
    let began = Instant::now();
    while let Some(left) = TIMEOUT.checked_sub(began.elapsed()) {
        if let Some(message) = consumer.poll(left) {
            return Ok(Record::read(&message?, &[]).map(|record| record.position));
        }
    }
    Err(KafkaError::MessageConsumption(RDKafkaErrorCode::OperationTimedOut))
}
