//! The mover's connection to one end of a move, as the login, in the module's schema.

use anyhow::{Context, Result, bail};
use banyan_platform::db::{MOVE_LOCK, Site, sql_state};
use sqlx::{AssertSqlSafe, PgConnection, Row};

const SESSION: [(&str, &str); 10] = [
    ("client_min_messages", "error"),
    ("synchronous_commit", "on"),
    ("statement_timeout", "0"),
    ("idle_in_transaction_session_timeout", "0"),
    ("default_transaction_isolation", "read committed"),
    // A killed mover's statement ends with it, and frees its locks.
    ("client_connection_check_interval", "200ms"),
    // Equal rows must read the same at both ends.
    ("timezone", "UTC"),
    ("intervalstyle", "postgres"),
    ("bytea_output", "hex"),
    ("extra_float_digits", "3"),
];

pub(crate) struct End {
    pub site: Site,
    pub connection: PgConnection,
}

impl End {
    pub(crate) async fn connect(site: Site) -> Result<Self> {
        let options = site.login.clone().application_name("banyan data").options(SESSION);
        let connection = site.connect(&options.options([("search_path", site.schema)])).await?;
        Ok(Self { site, connection })
    }

    /// Shuts out other movers, and migrations, until it is dropped.
    pub(crate) async fn lock(site: Site) -> Result<Self> {
        let mut end = Self::connect(site).await?;
        match end.run(format!("SET LOCAL lock_timeout = '3s'; SELECT pg_advisory_lock({MOVE_LOCK})")).await {
            Err(error) if has_state(&error, &["55P03"]) => {
                bail!("another `banyan data` command or a migration is at work on {}; wait for it", end.site.schema)
            }
            locked => locked.map(|()| end),
        }
    }

    /// Several statements are one transaction.
    pub(crate) async fn run(&mut self, statements: impl AsRef<str>) -> Result<()> {
        self.texts(statements).await.map(drop)
    }

    /// The first column of each row.
    pub(crate) async fn texts(&mut self, query: impl AsRef<str>) -> Result<Vec<String>> {
        let rows = sqlx::raw_sql(AssertSqlSafe(query.as_ref())).fetch_all(&mut self.connection).await;
        let rows = rows.with_context(|| format!("in {}", self.site.database))?;
        Ok(rows.iter().map(|row| row.try_get_unchecked(0).unwrap_or_default()).collect())
    }

    pub(crate) async fn text(&mut self, query: impl AsRef<str>) -> Result<String> {
        Ok(self.texts(query).await?.pop().unwrap_or_default())
    }

    pub(crate) async fn holds(&mut self, condition: impl AsRef<str>) -> Result<bool> {
        Ok(self.text(format!("SELECT {}", condition.as_ref())).await? == "t")
    }

    /// Runs the statements that a query writes.
    pub(crate) async fn run_generated(&mut self, query: impl AsRef<str>) -> Result<()> {
        let statements = self.texts(query).await?;
        self.run(statements.join(";")).await
    }
}

pub(crate) fn has_state(error: &anyhow::Error, states: &[&str]) -> bool {
    error.downcast_ref().and_then(sql_state).is_some_and(|state| states.contains(&state))
}

/// For the statements that take no parameters.
pub(crate) fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', r"\\").replace('\'', "''"))
}
