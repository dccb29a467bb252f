//! Runs real Banyan processes on a real Postgres, and talks to them as a client would.
//! Whatever goes wrong here is a failed test, so it panics.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod books;
mod client;
mod database;
mod interposer;
mod orders;
mod server;
mod takeover;
mod traffic;

use std::time::Duration;

use tokio::time::{Instant, sleep};

pub use crate::client::{Call, Client, Reply, customer_token, order_body, product_path, stock_path};
pub use crate::database::Database;
pub use crate::interposer::{Fault, Interposer};
pub use crate::orders::{at_once, id_of};
pub use crate::server::{Server, free_port};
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
