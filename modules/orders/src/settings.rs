//! The `[orders]` section of the configuration.

use std::num::{NonZeroU8, NonZeroU32};
use std::time::Duration;

use serde::Deserialize;

use crate::pricing::{ShippingRates, Tariff, Tax};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    /// How long each step of a checkout is tried for, from its first attempt.
    pub stock_seconds: Seconds,
    pub payment_seconds: Seconds,
    pub shipment_seconds: Seconds,
    /// How long the buyer has for 3-D Secure. The order holds its stock meanwhile.
    pub action_seconds: Seconds,
    /// How long a cart is kept after its last change.
    pub cart_seconds: Seconds,
    pub guest_checkout: bool,
    /// Unset, nothing is archived.
    pub archive_after_years: Option<NonZeroU8>,
    tax: Tax,
    shipping: ShippingRates,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(transparent)]
pub(crate) struct Seconds(NonZeroU32);

impl Seconds {
    pub(crate) fn get(self) -> Duration {
        Duration::from_secs(self.0.get().into())
    }
}

impl Default for Settings {
    fn default() -> Self {
        let seconds = |count| Seconds(NonZeroU32::new(count).expect("it is not zero"));
        Self {
            stock_seconds: seconds(30),
            payment_seconds: seconds(30),
            shipment_seconds: seconds(300),
            action_seconds: seconds(900),
            cart_seconds: seconds(30 * 24 * 3600),
            guest_checkout: false,
            archive_after_years: None,
            tax: Tax::default(),
            shipping: ShippingRates::default(),
        }
    }
}

impl Settings {
    pub(crate) fn tariff(&self) -> Tariff<'_> {
        Tariff { tax: &self.tax, shipping: &self.shipping }
    }
}
