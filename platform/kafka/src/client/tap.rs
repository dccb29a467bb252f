//! One reader's connection to all the partitions of a module's topic.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use banyan_platform::Result;
use futures_util::StreamExt;
use rdkafka::consumer::stream_consumer::StreamPartitionQueue;
use rdkafka::consumer::{Consumer, StreamConsumer};
use rdkafka::{Message, Offset, TopicPartitionList};

use super::connection::{Cluster, Context, Detached, blocking};
use super::record::Record;
use super::seek::{Start, seek};
use super::window::Window;

/// How many records are read before other tasks get a turn.
const TURN: u32 = 10_000;

pub(super) struct Tap {
    client: Detached<Client>,
    starts: Vec<Start>,
    /// For each partition, the start of the entry of its last record.
    reached: Vec<i64>,
    pub window: Window,
}

struct Client {
    /// One for each partition, so that those that are ahead can be left unread.
    queues: Vec<StreamPartitionQueue<Context>>,
    consumer: Arc<StreamConsumer<Context>>,
}

impl Tap {
    /// Before the events after `position`, or with none at the topic's end. It joins no group: every
    /// replica reads all, and the cursor in Postgres decides whose delivery counts.
    pub(super) async fn open(cluster: Arc<Cluster>, topic: String, position: Option<i64>) -> Result<Self> {
        let search = (Arc::clone(&cluster), topic.clone());
        let starts = blocking(move || seek(&search.0, &search.1, position)).await?;
        let context = Context::default();
        let options = [
            // These three hold for each partition. A fetch is counted before it is decompressed.
            ("max.partition.fetch.bytes", "131072"),
            ("queued.min.messages", "4000"),
            ("queued.max.messages.kbytes", "2048"),
            // A partition whose queue has room again waits for both.
            ("fetch.queue.backoff.ms", "5"),
            ("fetch.wait.max.ms", "100"),
        ];
        let consumer: Arc<StreamConsumer<_>> = Arc::new(cluster.reader(&context, &options)?);
        let mut assignment = TopicPartitionList::new();
        let assign =
            |start: &Start| assignment.add_partition_offset(&topic, start.partition, Offset::Offset(start.offset));
        let assigned = starts.iter().try_for_each(assign).and_then(|()| consumer.assign(&assignment));
        let queues =
            starts.iter().filter_map(|start| consumer.split_partition_queue(&topic, start.partition)).collect();
        let client = Detached::new(Client { queues, consumer });
        assigned.map_err(|error| context.outage(error))?;
        Ok(Self { client, reached: vec![0; starts.len()], starts, window: Window::default() })
    }

    /// Reads all that has come and that the window needs, and waits until the window is settled.
    pub(super) async fn fill(&mut self, types: &[String]) {
        let Self { client, starts, reached, window } = self;
        // The consumer's own queue has its errors, and what it fetched before the partitions had theirs.
        let mut streams: Vec<_> =
            client.queues.iter().map(|it| it.stream()).chain([client.consumer.stream()]).collect();
        poll_fn(|task| {
            let mut left = TURN;
            loop {
                let frontier = window.frontier();
                for (lane, stream) in streams.iter_mut().enumerate() {
                    while window.needs(reached.get(lane).copied().unwrap_or(0))
                        && let Poll::Ready(Some(received)) = stream.poll_next_unpin(task)
                    {
                        // The client recovers from its errors by itself, and meanwhile the log is read.
                        if let Ok(message) = received
                            && let Some(record) = Record::read(&message, types)
                        {
                            if let Some(reached) = reached.get_mut(lane) {
                                *reached = record.span.after.position;
                            }
                            let is_old = |it: &Start| it.partition == message.partition() && message.offset() < it.end;
                            window.add(record, starts.iter().any(is_old));
                        }
                        left -= 1;
                        if left == 0 {
                            task.waker().wake_by_ref();
                            return Poll::Pending;
                        }
                    }
                }
                if window.frontier() == frontier {
                    return if window.is_settled() { Poll::Ready(()) } else { Poll::Pending };
                }
            }
        })
        .await;
    }
}
