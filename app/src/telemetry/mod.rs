//! Logs, metrics and traces.

mod gauges;
mod traces;

use std::io::{IsTerminal, stderr};
use std::time::Duration;

use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tracing_subscriber::EnvFilter;

pub(crate) use self::gauges::watch;
pub(crate) use self::traces::Traces;
use crate::config::Telemetry;

const SECONDS: [f64; 12] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0];

/// Logs go to standard error: readable on a terminal, JSON elsewhere. `RUST_LOG` sets the level.
pub(crate) fn start(settings: &Telemetry) -> anyhow::Result<(PrometheusHandle, Option<Traces>)> {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "warn,banyan=info".into());
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(stderr);
    if stderr().is_terminal() {
        logs.compact().init();
    } else {
        logs.json().flatten_event(true).with_span_list(false).init();
    }

    let metrics = PrometheusBuilder::new().set_buckets(&SECONDS)?.install_recorder()?;
    let upkeep = metrics.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            upkeep.run_upkeep();
        }
    });
    metrics::gauge!("banyan_build_info", "version" => env!("CARGO_PKG_VERSION")).set(1);
    // The exporter's HTTP client blocks while it is built.
    Ok((metrics, tokio::task::block_in_place(|| Traces::start(settings))?))
}
