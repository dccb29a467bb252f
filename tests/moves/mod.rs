//! Moving a module's data, and what else a database goes through: migrations, replicas, restores.

mod faults;
mod preflight;
mod replica;
mod shapes;
mod there_and_back;
mod upkeep;

use std::sync::Arc;
use std::time::Duration;

use banyan_platform::db::{Databases, Db, PoolLimits};
use banyan_testkit::{Database, Server, Traffic};
use serde_json::json;

use crate::BANYAN;

/// A cluster of its own, because making a slot waits for every open transaction in a cluster.
async fn cluster() -> Arc<Database> {
    let database = Database::in_own_cluster().await;
    database.sql("ALTER SYSTEM SET wal_retrieve_retry_interval = '50ms'").await;
    database.sql("SELECT pg_reload_conf()").await;
    Arc::new(database)
}

/// A running monolith, and an empty cluster that it knows as `other`.
async fn shop_and_other() -> (Server, Arc<Database>) {
    let (main, other) = tokio::join!(cluster(), cluster());
    let shop = Server::new(BANYAN, Some(main)).with(json!({"databases": {"other": other.url}}));
    (shop.started().await, other)
}

fn databases(urls: &[(&str, &str)]) -> Databases {
    Databases::new(urls.iter().map(|(name, url)| ((*name).to_owned(), url.parse().unwrap())).collect(), "banyan_")
}

fn db(module: &'static str, databases: &Databases) -> Db {
    Db::new(module, databases, PoolLimits { connections: 3, statement_timeout: Duration::from_secs(30) })
}

/// What a command that must succeed prints.
async fn succeeds(shop: &Server, command: &str) -> String {
    let output = shop.run(&command.split(' ').collect::<Vec<_>>()).await;
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

async fn assert_fails(shop: &Server, command: &str, complaints: &[&str]) {
    let output = shop.run(&command.split(' ').collect::<Vec<_>>()).await;
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && complaints.iter().all(|it| said.contains(it)), "{command}: {said}");
}

async fn is_home(database: &Database, module: &str) -> bool {
    let standing = database.try_sql(&format!("SELECT marker ->> 'standing' FROM {module}._residence")).await;
    standing.is_ok_and(|standing| standing == ["home"])
}

async fn assert_no_replication(database: &Database) {
    let left = "SELECT slot_name FROM pg_replication_slots UNION SELECT subname FROM pg_subscription
                UNION SELECT pubname FROM pg_publication UNION SELECT roname FROM pg_replication_origin";
    assert_eq!(database.sql(left).await, [""; 0]);
}

async fn assert_unharmed(shop: &Server, traffic: Traffic) {
    traffic.flows(5).await;
    let outcome = traffic.stop().await;
    assert_eq!(outcome.failures, [""; 0]);
    shop.balance(&outcome.promised).await;
}
