//! What other modules may know of payments. No token ever comes back out.

use banyan_platform::events::Change;
use banyan_platform::{Time, api, entity, events};
use banyan_types::{Money, OrderId, PaymentToken, names};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

api! {
    /// Takes and returns an order's money. The order's id makes each operation idempotent.
    pub trait PaymentsApi in "payments" {
        /// Charges an order at most once, however often it is asked.
        fn charge(Charge) -> Answer<Charged, NotCharged>;
        /// Leaves the order with nothing paid, whether its charge is done, under way or yet to come.
        fn refund(Refund) -> Answer<Refunded>;
    }
}

events! {
    in "payments";
    /// Money was taken.
    PAYMENT_CAPTURED: Change<Payment> = "payment.captured", version 1;
    /// The gateway refused a charge.
    PAYMENT_DECLINED: Change<Payment> = "payment.declined", version 1;
    /// The buyer must act, as in 3-D Secure.
    PAYMENT_REQUIRES_ACTION: Change<Payment> = "payment.requires_action", version 1;
    /// A payment was called off before any money was taken.
    PAYMENT_VOIDED: Change<Payment> = "payment.voided", version 1;
    /// Money was given back.
    PAYMENT_REFUNDED: Change<Payment> = "payment.refunded", version 1;
    /// There is news of a charge or refund that was answered `pending`: ask again.
    PAYMENT_SETTLED: Payment = "payment.settled", version 1;
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Charge {
    pub order_id: OrderId,
    pub amount: Money,
    pub token: PaymentToken,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Charged {
    Captured,
    /// The gateway is still at it. `payment.settled` follows.
    Pending,
    /// The buyer must act first. This is what their browser needs.
    RequiresAction(String),
}

names! {
    pub enum NotCharged {
        Declined = "declined",
        /// A refund was asked for first.
        Withdrawn = "withdrawn",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Refund {
    pub order_id: OrderId,
    /// What the order's charge is or would be.
    pub amount: Money,
}

names! {
    pub enum Refunded {
        /// No money is held, and none will be taken.
        Fully = "fully",
        /// The gateway is still at it. `payment.settled` follows.
        Pending = "pending",
    }
}

names! {
    pub enum PaymentStatus {
        Pending = "pending",
        RequiresAction = "requires_action",
        Captured = "captured",
        Declined = "declined",
        Voided = "voided",
        Refunded = "refunded",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Payment {
    /// An order has one payment, which shares its id.
    pub id: OrderId,
    pub order_id: OrderId,
    pub status: PaymentStatus,
    pub amount: Money,
    /// A refund does not lower this.
    pub captured: Money,
    pub refunded: Money,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    pub version: i64,
}

entity!(Payment, key: order_id, changes: [status, captured, refunded]);
