use banyan_platform::{Time, entity};
use banyan_types::{Money, OrderId, Quantity, Sku, id, names, text};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

id! {
    /// Names a return.
    pub ReturnId
}

text! {
    /// What a person has to say.
    pub Note, 0..=2000
}

/// Units of one order that go back to the shop.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Return {
    pub id: ReturnId,
    pub order_id: OrderId,
    pub status: ReturnStatus,
    pub lines: Vec<ReturnLine>,
    /// What the units cost, after discount and with tax, and `shipping`. It is final once they are received.
    pub amount: Money,
    /// The part of `amount` that gives back the shipping charge.
    pub shipping: Money,
    /// Why the buyer sends them back.
    pub reason: Option<Note>,
    /// What staff said on approving or refusing.
    pub answer: Option<Note>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    /// When the goods came back. It stays if the return is then refused.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub received_at: Option<Time>,
    pub version: i64,
}

entity!(Return, key: order_id, changes: [status, lines, amount, shipping, received_at]);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ReturnLine {
    /// Which of the order's lines, counting from 0.
    pub line: usize,
    pub sku: Sku,
    pub quantity: Quantity,
    /// How many of them came back unfit for sale. The others are restocked.
    pub written_off: i64,
    pub amount: Money,
}

names! {
    pub enum ReturnStatus {
        Requested = "requested",
        Approved = "approved",
        Refused = "refused",
        /// The goods are back, and are being restocked and refunded.
        Received = "received",
        Refunded = "refunded",
    }
}
