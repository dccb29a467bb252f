//! The checkout saga: reserve stock, charge, request the shipment, confirm. Undoing it, after a
//! refusal, a timeout or a cancellation, is: release, then refund. A payment that was only
//! authorized takes one more step when its parcel leaves: capture.

mod rules;
mod steps;
mod store;
#[cfg(test)]
mod tests;

use std::time::Duration;

use banyan_orders_api::Reason;
use banyan_platform::Time;
use banyan_platform::saga::Progress;
use banyan_types::{PaymentToken, names};
use serde::{Deserialize, Serialize};

pub(crate) use self::steps::CheckoutSaga;
pub(crate) use self::store::failing;
use crate::settings::Settings;

names! {
    #[schema(as = CheckoutStep)]
    pub(crate) enum Step {
        Reserve = "reserve",
        Charge = "charge",
        RequestShipment = "request_shipment",
        Capture = "capture",
        /// Cancels the shipment and frees the stock. The warehouse refuses if the parcel has left.
        Release = "release",
        Refund = "refund",
    }
}

/// A checkout that is running, or being undone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Checkout {
    pub progress: Progress<Step>,
    /// Kept until the charge is decided.
    token: Option<PaymentToken>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    /// Set once it is being undone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ending: Option<Ending>,
    /// When it was last set going, if that was not when the order was placed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ending {
    Rejected(Reason),
    Cancelled,
}

impl Checkout {
    /// There is a token unless there is nothing to pay.
    pub(crate) fn begin(token: Option<PaymentToken>, now: Time) -> Self {
        Self { progress: Progress::at(Step::Reserve, now), token, action: None, ending: None, since: None }
    }

    pub(crate) fn undo(ending: Ending, progress: Progress<Step>, now: Time) -> Self {
        Self { progress, token: None, action: None, ending: Some(ending), since: Some(now) }
    }

    pub(crate) fn capture(now: Time) -> Self {
        Self { progress: Progress::due(Step::Capture, now), since: Some(now), ..Self::begin(None, now) }
    }

    /// How long its step is tried for. An undo or a capture is tried until it is answered.
    fn patience(&self, settings: &Settings) -> Option<Duration> {
        let seconds = match self.progress.step {
            Step::Reserve => settings.stock_seconds,
            Step::Charge if self.action.is_some() => settings.action_seconds,
            Step::Charge => settings.payment_seconds,
            Step::RequestShipment => settings.shipment_seconds,
            Step::Capture | Step::Release | Step::Refund => return None,
        };
        Some(seconds.get())
    }
}
