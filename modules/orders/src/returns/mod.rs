//! Returns. People take one from `requested` to `received`; a saga then restocks and refunds it.

mod clerk;
mod refunds;
pub(crate) mod routes;
mod rules;
mod saga;
mod store;
#[cfg(test)]
mod tests;

use banyan_orders_api::Return;
use banyan_platform::saga::Progress;
use banyan_platform::{Time, Trace};
use banyan_types::names;
use serde::{Deserialize, Serialize};

pub(crate) use self::clerk::Clerk;
pub(crate) use self::saga::ReturnSaga;
pub(crate) use self::store::{erase_notes, failing};

names! {
    pub(crate) enum Step {
        Restock = "restock",
        Refund = "refund",
    }
}

/// A return, with its saga while one is running.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Case {
    /// Its version is the one that was read, until it is saved.
    pub state: Return,
    pub settlement: Option<Settlement>,
    cause: Trace,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Settlement {
    pub progress: Progress<Step>,
    /// When it was last set going.
    since: Time,
}
