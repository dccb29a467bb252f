//! The checkout saga: reserve stock, charge, request the shipment, confirm. Undoing it, after a
//! refusal, a timeout or a cancellation, is: release, then refund.

mod rules;
mod steps;
#[cfg(test)]
mod tests;

use std::num::NonZeroU32;
use std::time::Duration;

use banyan_orders_api::Reason;
use banyan_platform::Time;
use banyan_platform::saga::Progress;
use banyan_types::{PaymentToken, names};
use serde::{Deserialize, Serialize};

pub(crate) use self::steps::CheckoutSaga;

names! {
    #[schema(as = CheckoutStep)]
    pub(crate) enum Step {
        Reserve = "reserve",
        Charge = "charge",
        RequestShipment = "request_shipment",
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
    pub action: Option<String>,
    /// Set once it is being undone.
    pub ending: Option<Ending>,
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
        Self { progress: Progress::at(Step::Reserve, now), token, action: None, ending: None }
    }

    pub(crate) fn undo(ending: Ending, progress: Progress<Step>) -> Self {
        Self { progress, token: None, action: None, ending: Some(ending) }
    }
}

/// How long each step is tried for, from its first attempt.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Deadlines {
    stock_seconds: NonZeroU32,
    payment_seconds: NonZeroU32,
    shipment_seconds: NonZeroU32,
    /// How long the buyer has for 3-D Secure. The order holds its stock meanwhile.
    action_seconds: NonZeroU32,
}

impl Default for Deadlines {
    fn default() -> Self {
        let [stock_seconds, payment_seconds, shipment_seconds, action_seconds] =
            [30, 30, 300, 900].map(|seconds| NonZeroU32::new(seconds).expect("it is not zero"));
        Self { stock_seconds, payment_seconds, shipment_seconds, action_seconds }
    }
}

impl Deadlines {
    /// An undo has none: it is tried until it succeeds.
    fn of(&self, checkout: &Checkout) -> Option<Duration> {
        let seconds = match checkout.progress.step {
            Step::Reserve => self.stock_seconds,
            Step::Charge if checkout.action.is_some() => self.action_seconds,
            Step::Charge => self.payment_seconds,
            Step::RequestShipment => self.shipment_seconds,
            Step::Release | Step::Refund => return None,
        };
        Some(Duration::from_secs(seconds.get().into()))
    }
}
