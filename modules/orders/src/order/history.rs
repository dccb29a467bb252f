//! What has happened to an order, in the order in which it did.

use banyan_platform::Time;
use banyan_types::names;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

names! {
    pub(crate) enum Happening {
        Placed = "placed",
        StockReserved = "stock_reserved",
        PaymentRequiresAction = "payment_requires_action",
        /// The money is set aside, and is captured when the parcel leaves.
        PaymentAuthorized = "payment_authorized",
        PaymentCaptured = "payment_captured",
        PaymentDeclined = "payment_declined",
        /// The shipment is requested.
        Confirmed = "confirmed",
        /// Only a step's first three failures are kept.
        StepFailed = "step_failed",
        TimedOut = "timed_out",
        /// A shipment request, a capture or the refund of a return waits for staff.
        Stuck = "stuck",
        Retried = "retried",
        /// Staff have dealt with a payment that could not be captured.
        Settled = "settled",
        CancellationRequested = "cancellation_requested",
        StockReleased = "stock_released",
        PaymentReturned = "payment_returned",
        Rejected = "rejected",
        Cancelled = "cancelled",
        Shipped = "shipped",
        Delivered = "delivered",
        ReturnRequested = "return_requested",
        ReturnApproved = "return_approved",
        ReturnRefused = "return_refused",
        ReturnReceived = "return_received",
        ReturnRefunded = "return_refunded",
        /// The buyer's personal data was erased.
        Erased = "erased",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub(crate) struct HistoryEntry {
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
    pub what: Happening,
    /// Who acted, if it was not Banyan itself: `customer`, `guest`, or `staff:` and the key's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// Shown to staff only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}
