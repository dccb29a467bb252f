//! One file a subcommand.

mod client;
pub(crate) mod demo;
pub(crate) mod serve;
