//! A read replica, and whether it is close enough behind its primary to be used.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::Pool;

/// A read from the replica sees all that was committed this long before.
const LONGEST_LAG: Duration = Duration::from_secs(3);

pub(super) struct Replica {
    pool: Pool,
    /// It has replayed all that the primary had at this moment.
    has: Mutex<Option<Instant>>,
    /// A later moment and the primary's position then, which it has yet to be seen to reach.
    owes: Mutex<Option<(Instant, String)>>,
}

impl Replica {
    pub(super) fn new(pool: Pool) -> Self {
        Self { pool, has: Mutex::default(), owes: Mutex::default() }
    }

    pub(super) fn if_fresh(&self) -> Option<&Pool> {
        self.has.lock().is_some_and(|moment| moment.elapsed() < LONGEST_LAG).then_some(&self.pool)
    }

    /// Sends reads to the primary until the next [`measure`](Self::measure) that goes well.
    pub(super) fn distrust(&self) {
        *self.has.lock() = None;
    }

    /// Positions are compared, not times: an idle primary makes a replica's last commit look old.
    pub(super) async fn measure(&self, primary: &Pool) -> sqlx::Result<()> {
        let owes = self.owes.lock().clone();
        if let Some((moment, position)) = owes {
            let reached = "SELECT pg_is_in_recovery() AND pg_last_wal_replay_lsn() >= $1::pg_lsn";
            if !sqlx::query_scalar::<_, bool>(reached).bind(position).fetch_one(&mut *self.pool.lease().await?).await? {
                return Ok(());
            }
            *self.has.lock() = Some(moment);
        }
        let moment = Instant::now();
        let position = sqlx::query_scalar("SELECT pg_current_wal_flush_lsn()::text");
        let position = position.fetch_one(&mut *primary.lease().await?).await?;
        *self.owes.lock() = Some((moment, position));
        Ok(())
    }
}
