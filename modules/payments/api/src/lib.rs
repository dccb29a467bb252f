//! What other modules may know of payments. No token ever comes back out.

use banyan_platform::api::Scan;
use banyan_platform::events::Change;
use banyan_platform::{Time, api, entity, events};
use banyan_types::{Money, OrderId, PaymentToken, names};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

api! {
    /// Takes and returns an order's money. The order's id makes each operation idempotent.
    pub trait PaymentsApi in "payments" {
        /// Charges an order at most once, however often it is asked.
        fn charge(Charge) -> Answer<Charged, NotCharged>;
        /// Takes the money of an authorized payment. One that was captured before answers `Captured`.
        fn capture(OrderId) -> Answer<Charged, NotCharged>;
        /// Leaves the order with nothing paid, whether its charge is done, under way or yet to come.
        fn refund(Refund) -> Answer<Refunded>;
        /// Gives some of the money back, once for each key.
        fn refund_part(RefundPart) -> Answer<Refunded, NotRefunded>;
        /// Every payment, oldest first.
        fn payments(Scan<OrderId>) -> Answer<Vec<Payment>>;
    }
}

events! {
    in "payments";
    /// Money was set aside, to be taken when the parcel leaves.
    PAYMENT_AUTHORIZED: Change<Payment> = "payment.authorized", version 1;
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
    /// A refund did not reach the buyer, perhaps days after it seemed to. Staff must make it good.
    PAYMENT_REFUND_FAILED: Change<Payment> = "payment.refund_failed", version 1;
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
    /// The money is set aside, and `capture` will take it.
    Authorized,
    /// The gateway is still at it. `payment.settled` follows.
    Pending,
    /// The buyer must act first. This is what their browser needs.
    RequiresAction(String),
}

names! {
    pub enum NotCharged {
        Declined = "declined",
        /// A refund was asked for first, or there is no authorization to capture.
        Withdrawn = "withdrawn",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Refund {
    pub order_id: OrderId,
    /// What the order's charge is or would be.
    pub amount: Money,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RefundPart {
    pub order_id: OrderId,
    /// Names this refund among the order's.
    pub key: Uuid,
    pub amount: Money,
}

names! {
    pub enum NotRefunded {
        /// With the other refunds, pending ones too, it would be more than was taken.
        ExceedsCaptured = "exceeds_captured",
        WrongCurrency = "wrong_currency",
        /// The key came before with another amount.
        KeyReused = "key_reused",
    }
}

names! {
    pub enum Refunded {
        /// All that was asked for is back with the buyer, or was never taken.
        Fully = "fully",
        /// The gateway is still at it. `payment.settled` follows.
        Pending = "pending",
        /// It did not reach the buyer. The answer becomes `fully` once staff have made it good.
        Failed = "failed",
    }
}

names! {
    pub enum PaymentStatus {
        Pending = "pending",
        RequiresAction = "requires_action",
        Authorized = "authorized",
        /// Also while only a part has been refunded.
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
    /// What has gone back. Pending refunds do not count.
    pub refunded: Money,
    /// The part of `refunded` that no order asked for: staff gave it, here or in the gateway's dashboard.
    pub refunded_by_staff: Money,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    pub version: i64,
}

entity!(Payment, key: order_id, changes: [status, captured, refunded, refunded_by_staff]);
