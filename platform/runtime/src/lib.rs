//! What a module runs on. Nothing here knows a business rule or the name of a module.
//!
//! A module is a [`Module`]: a name, migrations, and a function that says through [`Wiring`] what
//! it serves, calls, publishes and follows. The [`host`] runs it here or reaches it elsewhere.

pub mod api;
pub mod backoff;
pub mod batch;
pub mod db;
pub mod deadline;
mod error;
pub mod events;
pub mod host;
pub mod http;
pub mod outbound;
pub mod saga;
mod schema;
pub mod span;
mod trace;

pub use error::{Error, Problem, Result};
pub use host::{Module, Wiring};
pub use schema::Schema;
pub use trace::{Trace, Traced};

/// A moment, to the microsecond that Postgres keeps.
pub type Time = chrono::DateTime<chrono::Utc>;

pub fn now() -> Time {
    chrono::SubsecRound::trunc_subsecs(chrono::Utc::now(), 6)
}

/// What the macros of this crate need at their place of use.
#[doc(hidden)]
pub mod __private {
    pub use async_trait::async_trait;
    pub use serde_json;
}
