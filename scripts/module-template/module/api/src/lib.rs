//! What other modules may know of {{name}}.

use banyan_platform::events::Keyed;
use banyan_platform::{Time, api, events};
use banyan_types::OrderId;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

api! {
    /// The orders that this module has recorded.
    pub trait {{Name}}Api in "{{name}}" {
        /// The entry of one order.
        query entries(OrderId) -> Answer<Entry, NoSuchEntry>;
    }
}

events! {
    in "{{name}}";
    /// A confirmed order was recorded.
    ENTRY_RECORDED: Entry = "entry.recorded", version 1;
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = {{Name}}Entry)]
pub struct Entry {
    pub order_id: OrderId,
    #[schema(value_type = String, format = DateTime)]
    pub confirmed_at: Time,
}

impl Keyed for Entry {
    fn key(&self) -> String {
        self.order_id.to_string()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct NoSuchEntry {}
