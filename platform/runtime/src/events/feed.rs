//! Reading a module's log, wherever the module runs.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use super::Envelope;

crate::api! {
    /// Every module serves this beside its own API.
    pub trait Feed in "" {
        /// The events after a cursor, in order.
        fn events(Read) -> Answer<Page, Gap>;
        /// The place just after the newest event.
        fn head(()) -> Answer<Cursor>;
        /// Says how far a reader has come. The log keeps what follows until it hears again.
        fn report(Progress) -> Answer<()>;
    }
}

/// A place in a log. The default is its start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Cursor {
    pub position: i64,
    /// The id of the log's entry at that position, which shows whether it is still the same log.
    pub entry: Option<Uuid>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Read {
    pub after: Cursor,
    /// The event types wanted. Others are passed over.
    pub types: Vec<String>,
    /// Whether to wait up to a second when there is nothing new.
    pub wait: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Page {
    pub events: Vec<Envelope>,
    pub next: Cursor,
    /// The position of the log's newest event.
    pub head: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Progress {
    pub reader: String,
    pub position: i64,
}

/// The log does not go on from the cursor: it was pruned past it, or restored to an earlier point.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Gap {
    pub reason: String,
    /// Just before the oldest event that the log still has.
    pub oldest: Cursor,
    pub latest: Cursor,
}
