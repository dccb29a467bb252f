//! Logs, metrics and traces.

mod gauges;
mod logs;
mod traces;

use std::time::Duration;

use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};

pub(crate) use self::gauges::watch;
pub(crate) use self::traces::Traces;
use crate::config::Telemetry;

const SECONDS: [f64; 12] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0];

pub(crate) fn start(settings: &Telemetry) -> anyhow::Result<(PrometheusHandle, Option<Traces>)> {
    logs::start();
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
