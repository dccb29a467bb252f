use anyhow::ensure;
use serde::Deserialize;
use url::Url;

/// `[telemetry]`
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Telemetry {
    /// Where a collector takes OTLP over HTTP, such as `http://localhost:4318`.
    pub otlp_url: Option<Url>,
    /// The share of new traces that are exported.
    pub sample: f64,
    pub service_name: String,
}

impl Default for Telemetry {
    fn default() -> Self {
        Self { otlp_url: None, sample: 1.0, service_name: "banyan".to_owned() }
    }
}

impl Telemetry {
    pub(super) fn check(&self) -> anyhow::Result<()> {
        ensure!((0.0..=1.0).contains(&self.sample), "telemetry.sample: must be from 0 to 1");
        let is_http = self.otlp_url.as_ref().is_none_or(|url| matches!(url.scheme(), "http" | "https"));
        ensure!(is_http, "telemetry.otlp_url: must be a URL such as http://localhost:4318");
        Ok(())
    }
}
