//! A module behaves the same in this process and in another.

mod apis;
mod compatibility;
mod flags;
mod releases;
