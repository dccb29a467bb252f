//! Whoever really moves the money.

mod sandbox;
pub(crate) mod stripe;

use async_trait::async_trait;
use banyan_platform::Result;
use banyan_types::{Money, OrderId, PaymentToken};
use serde::Deserialize;
use uuid::Uuid;

pub(crate) use self::sandbox::Sandbox;
use crate::refunds::RefundStatus;

#[async_trait]
pub(crate) trait Gateway: Send + Sync {
    /// Any errand may be repeated, by any process and at any later time, and must have its effect
    /// once. An error means that the outcome is unknown.
    async fn run(&self, order: OrderId, errand: Errand) -> Result<Report>;
}

/// `reference` is what the gateway calls the payment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Errand {
    /// The first word to the gateway. It is `withdrawn` if the order no longer wants it.
    Charge {
        amount: Money,
        token: PaymentToken,
        withdrawn: bool,
    },
    /// Moves no money: asks how the payment and its refunds stand.
    Look {
        reference: String,
    },
    /// Goes on with a charge that was reported open, now that its reference is stored.
    Confirm {
        reference: String,
    },
    Capture {
        reference: String,
        amount: Money,
    },
    /// Calls off a charge. It may turn out to be captured already.
    Cancel {
        reference: String,
    },
    Refund {
        reference: String,
        id: Uuid,
        amount: Money,
    },
}

impl Errand {
    fn reference(&self) -> Option<&str> {
        match self {
            Self::Charge { .. } => None,
            Self::Look { reference }
            | Self::Confirm { reference }
            | Self::Capture { reference, .. }
            | Self::Cancel { reference }
            | Self::Refund { reference, .. } => Some(reference),
        }
    }
}

/// What the gateway says of a payment. Reports may come in any order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Report {
    pub reference: Option<String>,
    pub standing: Option<Standing>,
    pub refunds: Vec<RefundReport>,
    pub refused_refund: Option<Uuid>,
}

impl Report {
    pub(crate) fn about(reference: String) -> Self {
        Self { reference: Some(reference), ..Self::default() }
    }

    pub(crate) fn of(reference: String, standing: Standing) -> Self {
        Self { standing: Some(standing), ..Self::about(reference) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    /// Not decided yet.
    Open,
    /// With what the buyer's browser needs.
    RequiresAction(String),
    Authorized,
    Captured(Money),
    /// No money was taken, and none can be.
    Closed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RefundReport {
    /// Ours, unless it was made at the gateway.
    pub id: Option<Uuid>,
    pub reference: String,
    pub amount: Money,
    pub status: RefundStatus,
}

/// When the money is taken.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Capture {
    #[default]
    Checkout,
    Shipment,
}
