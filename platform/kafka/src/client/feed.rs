//! A module's topic as its [`Feed`].
//!
//! Whatever the topic does not yield in time is read from the log itself. That one rule covers a
//! broker that is down, a relay that is behind, a record that has expired and one that was too large.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use banyan_platform::Trace;
use banyan_platform::api::{Answer, Answers, Batch, only};
use banyan_platform::events::{Cursor, Feed, Gap, Page, Progress, Read};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::connection::Cluster;
use super::tap::Tap;

/// How long the topic has to yield the next page.
const PATIENCE: Duration = Duration::from_secs(1);
/// The same, once it has failed to yield one that the log had.
const SHORT_PATIENCE: Duration = Duration::from_millis(100);
/// A tap that the log has outrun for so long may be in the wrong place, or unaware of new partitions.
const REOPEN_AFTER: Duration = Duration::from_secs(30);

pub(super) struct TopicFeed {
    cluster: Arc<Cluster>,
    module: &'static str,
    log: Arc<dyn Feed>,
    reader: Mutex<Reader>,
}

struct Reader {
    connection: Connection,
    patience: Duration,
    /// Since when only the log has had anything new.
    outrun_at: Option<Instant>,
    /// Whether the topic holds events that the log has lost, so that only new records can be trusted.
    is_forked: bool,
}

enum Connection {
    Closed,
    Opening(AbortOnDropHandle<Option<Tap>>),
    Open(Box<Tap>),
}

#[async_trait]
impl Feed for TopicFeed {
    async fn events(&self, batch: Batch<Read>) -> Answers<Page, Gap> {
        let mut answers = Vec::new();
        for read in batch {
            // One who does not wait asks how the log stands now, which only the log can tell.
            answers.push(if read.wait {
                self.follow(&read).await
            } else {
                self.ask_log(read.after, &read.types).await
            });
        }
        answers
    }

    async fn head(&self, batch: Batch<()>) -> Answers<Cursor> {
        self.log.head(batch).await
    }

    async fn report(&self, batch: Batch<Progress>) -> Answers<()> {
        self.log.report(batch).await
    }
}

impl TopicFeed {
    pub(super) fn new(cluster: Arc<Cluster>, module: &'static str, log: Arc<dyn Feed>) -> Self {
        let reader = Reader { connection: Connection::Closed, patience: PATIENCE, outrun_at: None, is_forked: false };
        Self { cluster, module, log, reader: Mutex::new(reader) }
    }

    async fn follow(&self, read: &Read) -> Answer<Page, Gap> {
        let reader = &mut *self.reader.lock().await;
        // Another replica's delivery has won, and ended earlier than this one had read.
        let went_back =
            matches!(&reader.connection, Connection::Open(tap) if read.after.position < tap.window.start().position);
        if !went_back && let Some((page, is_old)) = self.ask_topic(reader, read).await {
            if !is_old || !self.is_lost(page.next).await {
                (reader.patience, reader.outrun_at) = (PATIENCE, None);
                return self.counted("kafka", page);
            }
            (reader.connection, reader.is_forked) = (Connection::Closed, true);
        }

        reader.patience = PATIENCE;
        let unmoved = Page { events: Vec::new(), next: read.after, head: read.after.position };
        match self.ask_log(read.after, &read.types).await {
            Answer::Done(page) if page.next.position > read.after.position => {
                reader.patience = if page.next.position < page.head { Duration::ZERO } else { SHORT_PATIENCE };
                if reader.outrun_at.get_or_insert_with(Instant::now).elapsed() > REOPEN_AFTER {
                    tracing::warn!(source = self.module, "Kafka yields nothing, so events are read from their log");
                    (reader.connection, reader.outrun_at) = (Connection::Closed, None);
                }
                self.counted("log", page)
            }
            Answer::Refused(gap) => {
                (reader.connection, reader.is_forked) = (Connection::Closed, true);
                Answer::Refused(gap)
            }
            // The owner is down, and its topic is still worth waiting for.
            Answer::Unknown(_) => {
                if went_back {
                    reader.connection = Connection::Closed;
                }
                sleep(SHORT_PATIENCE).await;
                Answer::Done(unmoved)
            }
            Answer::Done(page) => Answer::Done(page),
        }
    }

    async fn ask_topic(&self, reader: &mut Reader, read: &Read) -> Option<(Page, bool)> {
        let Reader { connection, patience, is_forked, .. } = reader;
        let fill = async {
            loop {
                match connection {
                    Connection::Closed => *connection = self.open((!*is_forked).then_some(read.after.position)),
                    Connection::Opening(tap) => {
                        let tap = tap.await.ok().flatten();
                        *connection = tap.map_or(Connection::Closed, |tap| Connection::Open(Box::new(tap)));
                    }
                    Connection::Open(tap) => {
                        tap.window.start_at(read.after);
                        return tap.fill(&read.types).await;
                    }
                }
            }
        };
        let _ = timeout(*patience, fill).await;
        let Connection::Open(tap) = connection else { return None };
        tap.window.take_page()
    }

    /// In a task of its own, since it may take longer than any one read.
    fn open(&self, position: Option<i64>) -> Connection {
        let (cluster, topic) = (Arc::clone(&self.cluster), self.cluster.named(self.module));
        Connection::Opening(AbortOnDropHandle::new(tokio::spawn(async move {
            let tap = Tap::open(cluster, topic.clone(), position).await;
            if let Err(error) = &tap {
                tracing::debug!(topic, %error, "the topic cannot be read");
                sleep(PATIENCE).await;
            }
            tap.ok()
        })))
    }

    async fn ask_log(&self, after: Cursor, types: &[String]) -> Answer<Page, Gap> {
        only(self.log.events(vec![Trace::start().with(Read { after, types: types.to_vec(), wait: false })]).await)
    }

    /// Whether the log is known to have been restored to a point before the cursor. A topic is not restored with it.
    async fn is_lost(&self, cursor: Cursor) -> bool {
        matches!(self.ask_log(cursor, &[]).await, Answer::Refused(_))
    }

    fn counted(&self, from: &'static str, page: Page) -> Answer<Page, Gap> {
        metrics::counter!("banyan_events_received_total", "source" => self.module, "from" => from)
            .increment(page.events.len() as u64);
        Answer::Done(page)
    }
}
