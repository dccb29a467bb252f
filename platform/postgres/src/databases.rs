//! Creating databases. This uses a driver because the downloaded build has no `psql`.

use std::{panic, thread};

use anyhow::{Context, Result, ensure};
use sqlx::{AssertSqlSafe, Connection, PgConnection};

/// Postgres would silently cut a longer name short.
const LONGEST_NAME: usize = 63;

pub(crate) fn create_if_missing(admin_url: &str, name: &str) -> Result<()> {
    ensure!((1..=LONGEST_NAME).contains(&name.len()), "a database name takes 1 to {LONGEST_NAME} bytes: {name:?}");
    let block =
        || tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(create(admin_url, name));
    // Runtimes do not nest, and the caller's thread may be driving one.
    thread::scope(|scope| scope.spawn(block).join())
        .unwrap_or_else(|payload| panic::resume_unwind(payload))
        .with_context(|| format!("cannot create the database {name:?}"))
}

async fn create(admin_url: &str, name: &str) -> Result<()> {
    let mut connection = PgConnection::connect(admin_url).await?;
    // There is no CREATE DATABASE IF NOT EXISTS, so callers take turns. The lock ends with the connection.
    sqlx::query("SELECT pg_advisory_lock(hashtext($1))").bind(name).execute(&mut connection).await?;
    let found = sqlx::query("SELECT FROM pg_database WHERE datname = $1").bind(name);
    if found.fetch_optional(&mut connection).await?.is_none() {
        // Nobody can connect to template0, and a connection to the template would fail the copy.
        let statement = format!(r#"CREATE DATABASE "{}" TEMPLATE template0"#, name.replace('"', r#""""#));
        sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut connection).await?;
    }
    Ok(connection.close().await?)
}
