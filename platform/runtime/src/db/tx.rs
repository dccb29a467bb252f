use serde::Serialize;

use super::Db;
use super::pool::Lease;
use crate::events::{Change, Entity, EventType, Keyed, Outbox};
use crate::{Result, Trace};

/// A transaction, with the events that commit or vanish with it. Dropping it rolls back.
///
/// Never hold one across a call to another module or to the outside.
pub struct Tx {
    lease: Lease,
    db: Db,
    outbox: Outbox,
    after_commit: Vec<Box<dyn FnOnce() + Send>>,
}

pub(crate) struct Savepoint {
    entries: usize,
    after_commit: usize,
}

impl Tx {
    pub(super) fn new(lease: Lease, db: Db) -> Self {
        Self { lease, db, outbox: Outbox::default(), after_commit: Vec::new() }
    }

    pub fn conn(&mut self) -> &mut Lease {
        &mut self.lease
    }

    pub fn publish<T: Keyed + Serialize>(&mut self, cause: Trace, kind: EventType<T>, data: &T) {
        self.append(cause, kind, &data.key(), data);
    }

    /// Publishes an entity's whole state, with how it differs from `before`.
    pub fn publish_change<T: Entity>(&mut self, cause: Trace, kind: EventType<Change<T>>, before: Option<&T>, now: &T) {
        self.append(cause, kind, &now.key(), &Change::between(before, now));
    }

    fn append<T>(&mut self, cause: Trace, kind: EventType<T>, key: &str, data: &impl Serialize) {
        assert_eq!(kind.source, self.db.schema(), "a module publishes only its own events");
        self.outbox.push(cause, kind.name, kind.version, key, data);
    }

    /// Runs `then` if this transaction commits. It is lost in a crash, so use it only to hurry things up.
    pub fn after_commit(&mut self, then: impl FnOnce() + Send + 'static) {
        self.after_commit.push(Box::new(then));
    }

    /// Takes turns with every other transaction of this module that names `what`. For rows that do
    /// not exist yet, and so cannot be locked.
    pub async fn take_turn(&mut self, what: &str) -> Result<()> {
        sqlx::query!("SELECT FROM pg_advisory_xact_lock(hashtext($1), hashtext($2))", self.db.schema(), what)
            .execute(self.conn())
            .await?;
        Ok(())
    }

    /// For a report that reads whole tables: the planner gets all of its means back, and ten minutes.
    pub async fn allow_whole_tables(&mut self) -> Result<()> {
        const SETTINGS: &str = "SET LOCAL enable_seqscan = on; SET LOCAL enable_bitmapscan = on;
                                SET LOCAL enable_hashjoin = on; SET LOCAL enable_mergejoin = on;
                                SET LOCAL max_parallel_workers_per_gather = 2;
                                SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL statement_timeout = '10min'";
        sqlx::raw_sql(SETTINGS).execute(self.conn()).await?;
        Ok(())
    }

    /// Starts a part of the transaction that can be undone alone, its events included.
    pub(crate) async fn savepoint(&mut self) -> Result<Savepoint> {
        sqlx::raw_sql("SAVEPOINT part").execute(self.conn()).await?;
        Ok(Savepoint { entries: self.outbox.mark(), after_commit: self.after_commit.len() })
    }

    /// Fails now if the commit would: after an ignored error, or on a deferred constraint.
    pub(crate) async fn check(&mut self) -> Result<()> {
        sqlx::raw_sql("SAVEPOINT trial; SET CONSTRAINTS ALL IMMEDIATE; ROLLBACK TO trial").execute(self.conn()).await?;
        Ok(())
    }

    pub(crate) async fn keep(&mut self, _: Savepoint) -> Result<()> {
        sqlx::raw_sql("RELEASE part").execute(self.conn()).await?;
        Ok(())
    }

    pub(crate) async fn undo(&mut self, savepoint: Savepoint) -> Result<()> {
        self.outbox.truncate(savepoint.entries);
        self.after_commit.truncate(savepoint.after_commit);
        sqlx::raw_sql("ROLLBACK TO part; RELEASE part").execute(self.conn()).await?;
        Ok(())
    }

    pub async fn commit(mut self) -> Result<()> {
        let published = self.outbox.flush(&mut self.lease).await?;
        // After an ignored error COMMIT rolls back and reports success, whereas any other statement fails.
        let commit = if published.is_empty() { "SELECT; COMMIT" } else { "COMMIT" };
        sqlx::raw_sql(commit).execute(&mut self.lease).await?;
        self.lease.release();
        self.db.wake().published(published);
        self.after_commit.into_iter().for_each(|then| then());
        Ok(())
    }
}
