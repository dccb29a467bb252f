//! Whole processes over a real Kafka. The bus's own guarantees are in `events/kafka.rs`.

use serde_json::json;

use crate::server;

#[cfg(feature = "kafka")]
mod shop;

#[tokio::test]
async fn a_setting_that_cannot_work_is_refused_by_name() {
    let kafka = "127.0.0.1:9092";
    let mut refusals = vec![
        (json!({"retention_days": 0}), "events.retention_days"),
        (json!({"kafka": "kafka://127.0.0.1"}), "events.kafka: must be host:port"),
        (json!({"kafka": kafka, "topic_prefix": "a/b"}), "events.topic_prefix"),
        (json!({"kafka": kafka, "tls": {"ca_file": "banyan.toml"}}), "events.tls.enabled"),
        (json!({"kafka": kafka, "sasl": {"mechanism": "MD5", "username": "a", "password": "b"}}), "events.sasl"),
    ];
    refusals.push(match cfg!(feature = "kafka") {
        true => (json!({"kafka": kafka, "tls": {"enabled": true, "ca_file": "banyan.toml"}}), "ssl.ca.location"),
        false => (json!({"kafka": kafka}), "--features kafka"),
    });
    let base = server().await;
    for (events, due) in refusals {
        // Unlike `serve`, this would end even if it took the file.
        let output = base.replica().with(json!({"events": events})).run(&["migrate"]).await;
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && said.contains(due), "{due}: {said}");
    }
}
