use std::time::Duration;

use anyhow::{Context, ensure};
use banyan_platform::api::CanaryRules;
use banyan_proxy::{Mode, Route, ShadowRules, Stage};
use serde::Deserialize;

/// `[modules.<name>]`. A change applies live, except to the pool.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ModuleConfig {
    pub mode: Mode,
    pub url: Option<String>,
    routes: Option<Vec<String>>,
    timeout_seconds: Option<u16>,
    sample_percent: Option<u8>,
    ignore: Vec<String>,
    percent: Option<u8>,
    max_error_percent: Option<u8>,
    max_latency_ms: Option<u32>,
    pub pool_size: Option<u16>,
    pub statement_timeout_seconds: Option<u16>,
}

impl ModuleConfig {
    /// `None` if it is local. Keys of other modes may stay, so that going back is a change of one word.
    pub(super) fn route(&self, name: &str) -> anyhow::Result<Option<Route>> {
        let key = |key| format!("modules.{name}.{key}");
        let percent = |name, given: Option<u8>, default| {
            given.or(default).filter(|it| *it <= 100).with_context(|| format!("{}: set it from 0 to 100", key(name)))
        };
        ensure!(self.timeout_seconds != Some(0), "{}: must be at least 1", key("timeout_seconds"));
        ensure!(self.max_latency_ms != Some(0), "{}: must be at least 1", key("max_latency_ms"));
        let is_empty = self.routes.as_ref().is_some_and(Vec::is_empty);
        ensure!(!is_empty, "{}: is empty; remove the key to move the whole module", key("routes"));
        let stage = match self.mode {
            Mode::Local => return Ok(None),
            Mode::Shadow => Stage::Shadow(ShadowRules {
                sample_percent: percent("sample_percent", self.sample_percent, Some(10))?,
                ignore: self.ignore.iter().map(|path| path.parse()).collect::<Result<_, _>>().context(key("ignore"))?,
            }),
            Mode::Canary => Stage::Canary(CanaryRules {
                percent: percent("percent", self.percent, None)?,
                max_error_percent: percent("max_error_percent", self.max_error_percent, Some(5))?,
                max_latency: Duration::from_millis(self.max_latency_ms.unwrap_or(1000).into()),
            }),
            Mode::Remote => Stage::Remote,
        };
        let url = self.url.as_deref().context("is needed unless the mode is local; set it to the service's address");
        let route = url.and_then(Route::remote).context(key("url"))?;
        let patience = self.timeout_seconds.map_or(route.patience, |seconds| Duration::from_secs(seconds.into()));
        Ok(Some(Route { stage, only: self.routes.clone().unwrap_or_default(), patience, ..route }))
    }
}
