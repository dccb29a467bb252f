//! The one Postgres on which every measure of a run is taken.

use std::sync::Arc;
use std::time::Duration;

use banyan_testkit::{Database, Server};

pub(crate) struct Lab {
    /// How long each load lasts.
    pub seconds: u32,
    database: Arc<Database>,
}

impl Lab {
    pub(crate) async fn new(seconds: u32) -> Self {
        let database = Arc::new(Database::new().await);
        assert_eq!(database.sql("SHOW fsync").await, ["on"], "figures without fsync mean nothing");
        Self { seconds, database }
    }

    pub(crate) fn duration(&self) -> Duration {
        Duration::from_secs(self.seconds.into())
    }

    /// A million at the default of ten seconds, and far less in a short run.
    pub(crate) fn million(&self) -> i64 {
        1_000 * i64::from(self.seconds.min(10)).pow(3)
    }

    pub(crate) async fn describe(&self) -> String {
        let build = if cfg!(debug_assertions) { "DEBUG build" } else { "Release build" };
        let cores = std::thread::available_parallelism().unwrap();
        let postgres = self.database.sql("SHOW server_version").await.remove(0);
        format!("{build}, {cores} cores, PostgreSQL {postgres}, {} s a load.", self.seconds)
    }

    /// The database, emptied so that no measure pays for the vacuum or checkpoint of the one before.
    pub(crate) async fn empty_database(&self) -> &Arc<Database> {
        let schemas = "SELECT nspname::text FROM pg_namespace WHERE nspname !~ '^(pg_.*|information_schema|public)$'";
        for schema in self.database.sql(schemas).await {
            self.database.sql(&format!("DROP SCHEMA {schema} CASCADE")).await;
        }
        self.database.sql("CHECKPOINT").await;
        &self.database
    }

    /// A server on an empty database. Drop the one before first.
    pub(crate) async fn server(&self) -> Server {
        Server::new(env!("CARGO_BIN_EXE_banyan"), Some(Arc::clone(self.empty_database().await))).started().await
    }
}

/// The memory that a server holds now, in MB.
pub(crate) fn resident(server: &Server) -> f64 {
    megabytes(server, "VmRSS:")
}

/// The most memory that a server has held since it started, in MB.
pub(crate) fn peak_resident(server: &Server) -> f64 {
    megabytes(server, "VmHWM:")
}

fn megabytes(server: &Server, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.pid())).expect("Linux's /proc");
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()).unwrap();
    kibibytes.parse::<f64>().unwrap() * 1024.0 / 1e6
}
