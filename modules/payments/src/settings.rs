//! The `[payments]` section of the configuration.

use serde::Deserialize;

use crate::gateway::Capture;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Settings {
    pub gateway: Option<Choice>,
    #[serde(default)]
    pub capture: Capture,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Choice {
    Sandbox,
}
