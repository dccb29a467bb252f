//! The connections of one module to one server.

use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{Connection, PgPool};

/// What one module may take of its database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PoolLimits {
    pub connections: u32,
    pub statement_timeout: Duration,
}

/// Settings of every pooled connection. They are connect options because a `SET` can be undone.
const SESSION: [(&str, &str); 7] = [
    ("default_transaction_isolation", "read committed"),
    // Evicts a frozen process, whose locks would stop every other.
    ("idle_in_transaction_session_timeout", "4s"),
    // Statements here find their rows by key. They are planned once, and a plan made while a
    // table is small must still be right when it is large.
    ("plan_cache_mode", "force_generic_plan"),
    ("enable_seqscan", "off"),
    ("enable_hashjoin", "off"),
    ("enable_mergejoin", "off"),
    ("jit", "off"),
];

/// Connects on first use. `patience` is how long a caller waits for a connection.
pub(super) fn open(as_role: PgConnectOptions, limits: PoolLimits, patience: Duration) -> PgPool {
    let options = as_role.options(SESSION).options([("statement_timeout", limits.statement_timeout.as_millis())]);
    PgPoolOptions::new()
        .max_connections(limits.connections)
        .acquire_timeout(patience)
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
        .connect_lazy_with(options)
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
