use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Asks for one page of all that a module has, in the order of a key. An empty page is the end.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Scan<K> {
    /// The last key of the page before.
    #[schema(inline)]
    pub after: Option<K>,
    pub limit: u16,
}

impl<K> Scan<K> {
    /// How many rows to read: never more than a reply should hold.
    pub fn rows(&self) -> i64 {
        self.limit.min(5_000).into()
    }
}
