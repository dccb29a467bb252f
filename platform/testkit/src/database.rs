//! A database for one test.

use std::sync::{Arc, LazyLock};

use banyan_postgres::PrivatePostgres;
use serde_json::Value;
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row};
use url::Url;

/// Stopped and deleted when the test process ends.
static SHARED: LazyLock<Arc<PrivatePostgres>> = LazyLock::new(|| Arc::new(PrivatePostgres::scratch().unwrap()));

pub struct Database {
    pub url: String,
    name: String,
    /// Where it was made from.
    admin_url: String,
    cluster: Option<Arc<PrivatePostgres>>,
}

impl Database {
    /// In the cluster that all tests share: the one that `DATABASE_URL` names, or a private one.
    pub async fn new() -> Self {
        match std::env::var("DATABASE_URL") {
            Ok(url) if !url.is_empty() => Self::create(url, None).await,
            _ => Self::create(SHARED.url("postgres"), Some(Arc::clone(&SHARED))).await,
        }
    }

    /// In a cluster of its own, which the test may crash.
    pub async fn in_own_cluster() -> Self {
        let cluster = Arc::new(tokio::task::spawn_blocking(PrivatePostgres::scratch).await.unwrap().unwrap());
        Self::create(cluster.url("postgres"), Some(cluster)).await
    }

    async fn create(admin_url: String, cluster: Option<Arc<PrivatePostgres>>) -> Self {
        let name = format!("banyan_test_{:x}", fastrand::u64(..));
        run(&admin_url, &format!("CREATE DATABASE {name}")).await.unwrap();
        let mut url = Url::parse(&admin_url).unwrap();
        url.set_path(&name);
        Self { url: url.into(), name, admin_url, cluster }
    }

    pub fn cluster(&self) -> &PrivatePostgres {
        self.cluster.as_ref().expect("use Database::in_own_cluster")
    }

    pub async fn connect(&self) -> PgConnection {
        PgConnection::connect(&self.url).await.unwrap()
    }

    /// Runs statements as the database's owner, and gives the first column of each row as text.
    pub async fn try_sql(&self, statements: &str) -> sqlx::Result<Vec<String>> {
        run(&self.url, statements).await
    }

    pub async fn sql(&self, statements: &str) -> Vec<String> {
        self.try_sql(statements).await.unwrap_or_else(|error| panic!("{statements}: {error}"))
    }

    /// The one number that a query gives.
    pub async fn number(&self, query: &str) -> i64 {
        self.sql(query).await[0].parse().unwrap()
    }

    /// Whether any statement is waiting for a lock just now.
    pub async fn waits_for_a_lock(&self) -> bool {
        let waiting =
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
        self.number(waiting).await > 0
    }

    /// The events in a module's log as they are stored, oldest first.
    pub async fn events(&self, module: &str) -> Vec<Value> {
        let log = sqlx::query_scalar(AssertSqlSafe(format!("SELECT events FROM {module}.event_log ORDER BY position")));
        let entries: Vec<Vec<u8>> = log.fetch_all(&mut self.connect().await).await.unwrap();
        let open = |entry: &Vec<u8>| serde_json::from_slice::<Vec<Value>>(&zstd::decode_all(&entry[..]).unwrap());
        entries.iter().flat_map(|entry| open(entry).unwrap()).collect()
    }
}

async fn run(url: &str, statements: &str) -> sqlx::Result<Vec<String>> {
    let mut connection = PgConnection::connect(url).await?;
    let rows = sqlx::raw_sql(AssertSqlSafe(statements)).fetch_all(&mut connection).await?;
    connection.close().await?;
    Ok(rows.iter().map(|row| row.try_get_unchecked(0).unwrap_or_default()).collect())
}

/// A private cluster goes as a whole; someone's own must be left as it was found.
impl Drop for Database {
    fn drop(&mut self) {
        if self.cluster.is_none() {
            let statement = format!("DROP DATABASE {} WITH (FORCE)", self.name);
            let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            std::thread::scope(|scope| _ = scope.spawn(|| runtime().block_on(run(&self.admin_url, &statement))));
        }
    }
}
