//! A module's own corner of Postgres: its pool, as its role, in its schema.

mod executor;
mod setup;
mod tx;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, PgPool};

pub use self::tx::Tx;
use crate::Result;
use crate::events::Wake;

/// Where modules keep their data.
#[derive(Clone)]
pub struct Databases {
    /// By their names in the configuration. A new module starts in `main`.
    pub by_name: BTreeMap<String, PgConnectOptions>,
    /// The role of module `x` is this followed by `x`.
    pub role_prefix: String,
}

/// What one module may take of its database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PoolLimits {
    pub connections: u32,
    pub statement_timeout: Duration,
}

/// Pass `&Db` to a query to run it alone, or [`begin`](Self::begin) a transaction. The pool
/// closes when the last clone is dropped.
#[derive(Clone)]
pub struct Db(Arc<Inner>);

struct Inner {
    schema: &'static str,
    role: String,
    login: PgConnectOptions,
    pool: PgPool,
    wake: Wake,
}

/// Settings of every pooled connection. They are connect options because a `SET` can be undone.
const SESSION: [(&str, &str); 7] = [
    ("default_transaction_isolation", "read committed"),
    // Evicts a frozen process, whose locks would stop every other.
    ("idle_in_transaction_session_timeout", "5s"),
    // Statements here find their rows by key. They are planned once, and a plan made while a
    // table is small must still be right when it is large.
    ("plan_cache_mode", "force_generic_plan"),
    ("enable_seqscan", "off"),
    ("enable_hashjoin", "off"),
    ("enable_mergejoin", "off"),
    ("jit", "off"),
];

impl Db {
    /// Connects on first use.
    pub fn new(schema: &'static str, databases: &Databases, limits: PoolLimits) -> Self {
        let role = format!("{}{schema}", databases.role_prefix);
        let login = databases.by_name.get("main").cloned().unwrap_or_default();
        // The driver's own log would repeat each statement.
        let login = login.application_name(&role).disable_statement_logging();
        let options = as_role(&login, &role, schema)
            .options(SESSION)
            .options([("statement_timeout", limits.statement_timeout.as_millis())]);
        let pool = PgPoolOptions::new()
            .max_connections(limits.connections)
            .acquire_timeout(Duration::from_secs(3))
            .after_connect(|connection, _| Box::pin(insist_on_durability(connection)))
            // A busy connection has just proved itself; only a rested one is worth a round trip.
            .test_before_acquire(false)
            .before_acquire(|connection, state| {
                Box::pin(async move {
                    if state.idle_for > Duration::from_millis(200) {
                        connection.ping().await?;
                    }
                    Ok(true)
                })
            })
            .connect_lazy_with(options);
        Self(Arc::new(Inner { schema, role, login, pool, wake: Wake::default() }))
    }

    pub async fn begin(&self) -> Result<Tx> {
        Ok(Tx::new(self.pool().begin().await?, self.clone()))
    }

    /// A pool that is all in use counts as well: one busy module must not make the whole process unready.
    pub async fn ping(&self) -> Result<()> {
        let pool = self.pool();
        if pool.num_idle() > 0 || pool.size() < pool.options().get_max_connections() {
            pool.acquire().await?.ping().await?;
        }
        Ok(())
    }

    /// How many connections are in use, and how many may be.
    pub fn pool_usage(&self) -> (u32, u32) {
        let pool = self.pool();
        (
            pool.size().saturating_sub(pool.num_idle().try_into().unwrap_or(u32::MAX)),
            pool.options().get_max_connections(),
        )
    }

    pub fn schema(&self) -> &'static str {
        self.0.schema
    }

    pub(crate) fn pool(&self) -> &PgPool {
        &self.0.pool
    }

    pub(crate) fn wake(&self) -> &Wake {
        &self.0.wake
    }
}

impl fmt::Debug for Db {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Db").field(&self.0.schema).finish()
    }
}

fn as_role(login: &PgConnectOptions, role: &str, schema: &str) -> PgConnectOptions {
    login.clone().options([("role", role), ("search_path", schema), ("client_min_messages", "warning")])
}

/// A server that answers before it has written would lose acknowledged orders. Stricter settings stay.
async fn insist_on_durability(connection: &mut sqlx::PgConnection) -> sqlx::Result<()> {
    sqlx::query!(
        "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
    )
    .fetch_all(connection)
    .await
    .map(drop)
}

/// One field of each row, to bind as an array for `unnest` or `= ANY`.
pub fn column<'a, R: 'a, T>(rows: impl IntoIterator<Item = &'a R>, field: impl FnMut(&'a R) -> T) -> Vec<T> {
    rows.into_iter().map(field).collect()
}

/// A value for a `json` column. It is bound as text, which spares Postgres building a `jsonb` first.
pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored values are plain data")
}
