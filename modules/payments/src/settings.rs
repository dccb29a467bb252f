//! The `[payments]` section of the configuration.

use std::num::NonZeroU16;
use std::time::Duration;

use anyhow::bail;
use serde::Deserialize;

use crate::gateway::Capture;
use crate::gateway::stripe::{self, Stripe};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Settings {
    gateway: Option<Choice>,
    #[serde(default)]
    pub capture: Capture,
    reconcile_seconds: Option<NonZeroU16>,
    stripe: Option<stripe::Settings>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Choice {
    Sandbox,
    Stripe,
}

impl Settings {
    /// `None` for the sandbox, which a real shop never gets by oversight.
    pub(crate) fn stripe(&self, exposed: bool) -> anyhow::Result<Option<Stripe>> {
        match (self.gateway, &self.stripe) {
            (Some(Choice::Stripe), Some(settings)) => Stripe::new(settings, self.capture).map(Some),
            (Some(Choice::Stripe), None) => bail!("payments.stripe.secret_key: is required"),
            (None, Some(_)) => bail!("payments.gateway: [payments.stripe] is set, so say \"stripe\" or \"sandbox\""),
            (None, None) if exposed => bail!(
                "payments.gateway: other machines can reach this server, and the default gateway confirms orders \
                 without taking money; if that is what you want, set payments.gateway = \"sandbox\""
            ),
            (None | Some(Choice::Sandbox), _) => Ok(None),
        }
    }

    pub(crate) fn reconcile_pause(&self) -> Duration {
        Duration::from_secs(self.reconcile_seconds.map_or(5, NonZeroU16::get).into())
    }
}
