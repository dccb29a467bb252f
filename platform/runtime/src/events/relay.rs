//! Copies a module's log to the broker. One replica does it at a time, under a lease. What it had
//! sent but not yet noted is sent again by the next, and readers drop that by its position.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use uuid::Uuid;

use super::{Broker, Cursor, Entry, Log, Outlet};
use crate::Result;

/// Its row among the log's readers.
const NAME: &str = "relay";
/// How often the holder notes its cursor, which renews its lease, and how often the others ask for it.
const PACE: Duration = Duration::from_millis(500);

pub(crate) struct Relay {
    log: Log,
    /// The types whose publication wakes it. It carries others too, such as those of a newer release.
    types: Vec<String>,
    holder: Uuid,
}

impl Relay {
    pub(crate) fn new(log: Log, types: Vec<String>) -> Self {
        Self { log, types, holder: Uuid::new_v4() }
    }

    pub(crate) async fn run(self: Arc<Self>, broker: Arc<dyn Broker>) -> Result<()> {
        // Pruning must know of the relay even if the broker has never been reached.
        self.claim().await?;
        let outlet = broker.outlet(self.log.0.schema()).await?;
        loop {
            match self.claim().await? {
                Some(cursor) => self.carry(cursor, &*outlet).await?,
                None => sleep(PACE).await,
            }
        }
    }

    /// Sends one page while it reads the next, until the lease is lost.
    async fn carry(&self, mut cursor: Cursor, outlet: &dyn Outlet) -> Result<()> {
        let relayed = metrics::counter!("banyan_events_relayed_total", "module" => self.log.0.schema());
        let (mut entries, mut noted_at) = (Vec::<Entry>::new(), Instant::now());
        loop {
            cursor = entries.last().map_or(cursor, |entry| entry.span.end);
            let send = async {
                outlet.send(&entries).await?;
                relayed.increment(entries.iter().map(|entry| entry.events.len() as u64).sum());
                if noted_at.elapsed() < PACE {
                    return Ok(true);
                }
                noted_at = Instant::now();
                self.note(cursor).await
            };
            let (is_held, next) = tokio::try_join!(send, self.log.entries(cursor, &self.types))?;
            if !is_held {
                return Ok(());
            }
            entries = next.unwrap_or_else(|gap| {
                tracing::warn!(reason = gap.reason, "the relay goes on from the oldest event that is left");
                cursor = gap.oldest;
                Vec::new()
            });
        }
    }

    async fn claim(&self) -> Result<Option<Cursor>> {
        let claim = sqlx::query_as!(
            Cursor,
            "INSERT INTO event_readers AS stored (name, holder) VALUES ($1, $2)
             ON CONFLICT (name) DO UPDATE SET holder = $2, seen_at = now()
             WHERE stored.holder = $2 OR stored.seen_at < now() - interval '3 seconds'
             RETURNING position, entry",
            NAME,
            self.holder,
        );
        Ok(claim.fetch_optional(&self.log.0).await?)
    }

    /// False if another replica has taken over.
    async fn note(&self, cursor: Cursor) -> Result<bool> {
        let noted = sqlx::query!(
            "UPDATE event_readers SET position = $3, entry = $4, seen_at = now() WHERE name = $1 AND holder = $2",
            NAME,
            self.holder,
            cursor.position,
            cursor.entry,
        );
        Ok(noted.execute(&self.log.0).await?.rows_affected() == 1)
    }
}
