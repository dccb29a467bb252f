//! The parts of Stripe's objects that matter here, and what they report.

use banyan_platform::Result;
use banyan_types::OrderId;
use serde::Deserialize;

use super::amounts;
use crate::gateway::{RefundReport, Report, Standing};
use crate::refunds::RefundStatus;

#[derive(Deserialize)]
pub(super) struct PaymentIntent {
    pub id: String,
    pub status: IntentStatus,
    pub metadata: Metadata,
    amount: i64,
    /// Less than `amount` if only a part was captured in the dashboard.
    amount_received: Option<i64>,
    currency: String,
    client_secret: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum IntentStatus {
    RequiresPaymentMethod,
    RequiresConfirmation,
    RequiresAction,
    Processing,
    RequiresCapture,
    Succeeded,
    Canceled,
}

/// Anyone with access to the account can write here.
#[derive(Deserialize)]
pub(super) struct Metadata {
    order_id: Option<String>,
    refund_id: Option<String>,
}

impl Metadata {
    pub(super) fn order(&self) -> Option<OrderId> {
        self.order_id.as_ref()?.parse().ok()
    }
}

impl PaymentIntent {
    pub(super) fn report(self) -> Result<Report> {
        use IntentStatus::*;
        let standing = match self.status {
            // One that has failed is not closed until it is cancelled.
            RequiresPaymentMethod | RequiresConfirmation | Processing => Standing::Open,
            RequiresAction => Standing::RequiresAction(self.client_secret.unwrap_or_default()),
            RequiresCapture => Standing::Authorized,
            Succeeded => {
                Standing::Captured(amounts::from_stripe(self.amount_received.unwrap_or(self.amount), &self.currency)?)
            }
            Canceled => Standing::Closed,
        };
        Ok(Report::of(self.id, standing))
    }
}

#[derive(Deserialize)]
pub(super) struct Refund {
    pub id: String,
    amount: i64,
    currency: String,
    status: Option<String>,
    metadata: Option<Metadata>,
}

impl Refund {
    pub(super) fn report(self) -> Result<RefundReport> {
        let status = match self.status.as_deref() {
            Some("succeeded") => RefundStatus::Succeeded,
            Some("failed" | "canceled") => RefundStatus::Failed,
            _ => RefundStatus::Pending,
        };
        let id = self.metadata.and_then(|metadata| metadata.refund_id?.parse().ok());
        Ok(RefundReport { id, reference: self.id, amount: amounts::from_stripe(self.amount, &self.currency)?, status })
    }
}
