//! The private Postgres, tested against real servers and real processes.

#![allow(clippy::unwrap_used, reason = "the helpers here are test code too")]

mod databases;
mod lifecycle;
mod recovery;
mod safety;
mod support;
