use std::time::Duration;

use anyhow::{Context, ensure};
use banyan_kafka::{Sasl, Settings, Tls};
use banyan_platform::events::Bus;
use serde::Deserialize;

/// `[events]`
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Events {
    retention_days: u16,
    /// `host:port`, or several between commas. The keys below apply only with it.
    kafka: Option<String>,
    topic_prefix: String,
    partitions: u16,
    max_record_bytes: u32,
    tls: Tls,
    sasl: Option<Sasl>,
}

impl Default for Events {
    fn default() -> Self {
        Self {
            retention_days: 7,
            kafka: None,
            topic_prefix: "banyan.".to_owned(),
            partitions: 6,
            max_record_bytes: 1_000_000,
            tls: Tls::default(),
            sasl: None,
        }
    }
}

impl Events {
    /// This connects to nothing, so it also serves to check the section.
    pub(crate) fn bus(&self) -> anyhow::Result<Bus> {
        ensure!(self.retention_days > 0, "events.retention_days: must be at least 1");
        let retention = Duration::from_hours(24 * u64::from(self.retention_days));
        let broker = |servers| banyan_kafka::broker(self.settings(servers, retention)?).context("events.kafka");
        Ok(Bus { retention, broker: self.kafka.as_deref().map(broker).transpose()? })
    }

    fn settings(&self, servers: &str, retention: Duration) -> anyhow::Result<Settings> {
        let Self { topic_prefix: prefix, partitions, max_record_bytes, tls, sasl, .. } = self.clone();
        let is_address = |server: &str| {
            let is_host = |host: &str| !host.is_empty() && !host.contains(['/', '@', ' ']);
            server.trim().rsplit_once(':').is_some_and(|(host, port)| is_host(host) && port.parse::<u16>().is_ok())
        };
        ensure!(servers.split(',').all(is_address), "events.kafka: must be host:port, or several between commas");
        ensure!(
            prefix.len() <= 100 && prefix.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte)),
            "events.topic_prefix: must be at most 100 of a-z, A-Z, 0-9, `.`, `_` and `-`"
        );
        ensure!(partitions > 0, "events.partitions: must be at least 1");
        ensure!(
            (16_384..=100_000_000).contains(&max_record_bytes),
            "events.max_record_bytes: must be from 16,384 to 100,000,000"
        );
        let files =
            [("ca_file", &tls.ca_file), ("certificate_file", &tls.certificate_file), ("key_file", &tls.key_file)];
        for (key, file) in files {
            let Some(file) = file else { continue };
            ensure!(tls.enabled, "events.tls.{key}: has no effect unless events.tls.enabled is true");
            ensure!(file.is_file(), "events.tls.{key}: there is no file {}", file.display());
        }
        ensure!(
            tls.certificate_file.is_some() == tls.key_file.is_some(),
            "events.tls: certificate_file and key_file go together"
        );
        Ok(Settings { servers: servers.to_owned(), prefix, partitions, retention, max_record_bytes, tls, sasl })
    }
}
