//! What the bus asks of a message broker. It is optional: the logs in Postgres stay the authority.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::{Cursor, Envelope, Feed};
use crate::Result;

/// How a process keeps and carries events. It may change while the process runs.
#[derive(Clone)]
pub struct Bus {
    /// How long a log keeps what every reader has had.
    pub retention: Duration,
    pub broker: Option<Arc<dyn Broker>>,
}

impl Default for Bus {
    fn default() -> Self {
        Self { retention: Duration::from_secs(7 * 24 * 60 * 60), broker: None }
    }
}

/// The bus as it is now.
pub(crate) type LiveBus = watch::Receiver<Bus>;

#[async_trait]
pub trait Broker: Send + Sync {
    /// Opens the way into a module's topic.
    async fn outlet(&self, module: &'static str) -> Result<Box<dyn Outlet>>;

    /// One subscription's view of a module's topic. What the topic lacks comes from `log`.
    fn feed(&self, module: &'static str, log: Arc<dyn Feed>) -> Arc<dyn Feed>;

    /// Takes this process's share of a topic that outside systems write to.
    async fn inlet(&self, topic: &str) -> Result<Box<dyn Inlet>>;
}

#[async_trait]
pub trait Outlet: Send + Sync {
    /// Returns once the broker has them all.
    async fn send(&self, entries: &[Entry]) -> Result<()>;
}

#[async_trait]
pub trait Inlet: Send {
    /// Waits for the next records. They come again, here or elsewhere, until they are settled.
    async fn next(&mut self) -> Result<Vec<Vec<u8>>>;

    /// Ends the records last given: each is applied, or refused for a reason that is passed on.
    async fn settle(&mut self, outcomes: Vec<Result<(), String>>) -> Result<()>;
}

/// An entry of a log, with all its events.
pub struct Entry {
    pub span: Span,
    pub events: Vec<Envelope>,
}

/// The cursors on either side of an entry. They chain entries, so that a reader knows it has skipped none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub after: Cursor,
    pub end: Cursor,
}

/// Runs `work` while there is a broker, and starts it again whenever the bus changes.
pub(crate) async fn with_broker<F>(mut bus: LiveBus, work: impl Fn(Arc<dyn Broker>) -> F) -> Result<()>
where
    F: Future<Output = Result<()>>,
{
    loop {
        let work = bus.borrow_and_update().broker.clone().map(&work);
        tokio::select! {
            ended = async { if let Some(work) = work { work.await } else { pending().await } } => return ended,
            changed = bus.changed() => if changed.is_err() { return Ok(()) },
        }
    }
}
