//! Runs real Banyan processes on a real Postgres, and talks to them as a client would.
//! Whatever goes wrong here is a failed test, so it panics.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod alone;
mod books;
mod chaos;
mod client;
mod database;
mod interposer;
mod kafka;
mod orders;
mod server;
mod stub;
mod takeover;
mod traffic;

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use tokio::time::{Instant, sleep};

pub use crate::alone::{Alone, sample_order};
pub use crate::chaos::SplitShop;
pub use crate::client::{Call, Client, Reply, customer_token, order_body, product_path, stock_path};
pub use crate::database::Database;
pub use crate::interposer::{Fault, Interposer};
pub use crate::kafka::{Kafka, KafkaRecord};
pub use crate::orders::{at_once, id_of};
pub use crate::server::{Server, free_port};
pub use crate::stub::Stub;
pub use crate::takeover::{Halt, Takeover};
pub use crate::traffic::{Outcome, Traffic};

pub const ADMIN_KEY: &str = "test-admin-key-0123456789abcdef";
pub const JWT_SECRET: &str = "test-jwt-secret-0123456789abcdef";
pub const SERVICE_TOKEN: &str = "test-service-token-0123456789abcdef";

/// Waits until `holds` does. The limit only stops a hang: it is far more than anything should take.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds().await {
        assert!(Instant::now() < deadline, "never came true: {what}");
        sleep(Duration::from_millis(40)).await;
    }
}

/// An outside program that a test needs. Without it the test is skipped, but never in CI.
pub fn installed(program: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path).map(|folder| folder.join(program)).find(|file| file.is_file());
    if found.is_none() {
        assert!(env::var_os("CI").is_none(), "{program} is not installed");
        eprintln!("Skipped, because {program} is not installed.");
    }
    found
}
