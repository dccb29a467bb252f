//! Every integration test, in one binary: real processes, on one real Postgres.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod access;
mod alone;
mod audit;
mod boundaries;
mod catalog;
mod checkout;
mod console;
mod contracts;
mod deploy;
mod doctor;
mod events;
mod extraction;
mod graph;
mod identity;
mod input;
mod integrations;
mod kafka;
mod lifecycle;
mod moves;
mod openapi;
mod orders;
mod payments;
mod pricing;
mod proxy;
mod replicas;
mod resilience;
mod returns;
mod saga;
mod stock;
mod stock_policy;
mod storefront;
mod telemetry;

use std::sync::Arc;

use banyan_testkit::{Database, Server};

const BANYAN: &str = env!("CARGO_BIN_EXE_banyan");

/// A monolith on a new database, not yet started.
async fn server() -> Server {
    Server::new(BANYAN, Some(Arc::new(Database::new().await)))
}

/// A running monolith with an empty shop.
async fn shop() -> Server {
    server().await.started().await
}
