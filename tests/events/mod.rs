//! The event bus, between two modules made for the purpose.

mod delivery;
mod failures;
mod log;
mod rig;
