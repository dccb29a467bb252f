//! Whoever really moves the money.

mod sandbox;

use std::sync::Arc;

use anyhow::bail;
use async_trait::async_trait;
use banyan_platform::Result;
use banyan_types::{Money, OrderId, PaymentToken};
use serde::Deserialize;

/// Every call may be repeated, by any process: an implementation derives its idempotency keys from
/// the order's id. An error means that the outcome is unknown.
#[async_trait]
pub(crate) trait Gateway: Send + Sync {
    async fn charge(&self, order: OrderId, amount: Money, token: &PaymentToken) -> Result<Report>;

    /// Calls off a charge that waits for the buyer. It may turn out to be captured already.
    async fn cancel(&self, order: OrderId, reference: &str) -> Result<Report>;

    async fn refund(&self, order: OrderId, reference: &str, amount: Money) -> Result<Report>;
}

/// How a payment stands at the gateway. `reference` is what the gateway calls it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Report {
    Captured { reference: String },
    RequiresAction { reference: String, action: String },
    Declined,
    Cancelled,
    Refunded,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Settings {
    gateway: Option<Choice>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Choice {
    Sandbox,
}

pub(crate) fn choose(settings: &Settings, exposed: bool) -> anyhow::Result<Arc<dyn Gateway>> {
    match settings.gateway {
        None if exposed => bail!(
            "payments.gateway: other machines can reach this server, and the default gateway confirms orders \
             without taking money; if that is what you want, set payments.gateway = \"sandbox\""
        ),
        None | Some(Choice::Sandbox) => Ok(Arc::new(sandbox::Sandbox)),
    }
}
