//! Where each module's traffic goes.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, ensure};
use banyan_platform::api::CanaryRules;
use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

use crate::shadow::ShadowRules;

/// By module. One that is not named is local.
pub type Routing = BTreeMap<String, Route>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Local,
    Shadow,
    Canary,
    Remote,
}

/// The other process that has, or is to have, a module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    pub url: Url,
    pub stage: Stage,
    /// The routes that go ahead while the rest of the module stays local. If empty, it all goes.
    pub only: Vec<String>,
    /// How long the service has to begin its reply, beyond what the caller has offered to wait.
    pub patience: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stage {
    Shadow(ShadowRules),
    Canary(CanaryRules),
    Remote,
}

impl Route {
    /// A whole module at that address. Paths are forwarded byte for byte, so it has none of its own.
    pub fn remote(address: &str) -> anyhow::Result<Self> {
        const FORM: &str = "must be only a scheme, a host and a port, such as http://127.0.0.1:8081";
        let url = Url::parse(address).ok().context(FORM)?;
        let is_origin = url.as_str() == format!("{}/", url.origin().ascii_serialization());
        ensure!(is_origin && matches!(url.scheme(), "http" | "https"), FORM);
        Ok(Self { url, stage: Stage::Remote, only: Vec::new(), patience: Duration::from_secs(15) })
    }

    pub fn mode(&self) -> Mode {
        match self.stage {
            Stage::Shadow(_) => Mode::Shadow,
            Stage::Canary(_) => Mode::Canary,
            Stage::Remote => Mode::Remote,
        }
    }

    /// Whether nothing of the module is left to run in this process.
    pub fn is_extracted(&self) -> bool {
        self.stage == Stage::Remote && self.only.is_empty()
    }
}
