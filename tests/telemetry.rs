//! What an operator sees: traces in a real Jaeger, metrics, alert rules and logs.

use std::collections::{BTreeSet, HashSet};
use std::process::Stdio;
use std::sync::Arc;

use banyan_testkit::{Client, Database, Server, eventually, free_port, installed, stock_path};
use serde_json::{Value, json};

use crate::{BANYAN, shop};

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";

fn traceparent() -> String {
    format!("00-{TRACE}-00f067aa0ba902b7-01")
}

#[tokio::test]
async fn one_trace_follows_an_order_through_a_service_and_back_by_an_event() {
    let Some(program) = installed("jaeger-all-in-one") else { return };
    let address = || format!("127.0.0.1:{}", free_port());
    let (otlp, query) = (address(), address());
    let mut jaeger = tokio::process::Command::new(program);
    jaeger.args(["--collector.otlp.http.host-port", &otlp, "--query.http-server.host-port", &query]);
    for flag in [
        "admin.http.host-port",
        "collector.grpc-server.host-port",
        "collector.http-server.host-port",
        "collector.otlp.grpc.host-port",
        "query.grpc-server.host-port",
        "http-server.host-port",
        "processor.jaeger-binary.server-host-port",
        "processor.jaeger-compact.server-host-port",
        "processor.zipkin-compact.server-host-port",
    ] {
        jaeger.arg(format!("--{flag}={}", address()));
    }
    let _jaeger =
        jaeger.env("OTEL_TRACES_SAMPLER", "always_off").stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    let jaeger = Client::new(&format!("http://{query}"));
    eventually("Jaeger is up", async || jaeger.get("/api/services").await.status == 200).await;

    let telemetry = json!({"telemetry": {"otlp_url": format!("http://{otlp}")}});
    let mut shop = Server::new(BANYAN, Some(Arc::new(Database::new().await))).with(telemetry);
    shop.env.push(("OTEL_BSP_SCHEDULE_DELAY".to_owned(), "100".to_owned()));
    let payments = shop.service("payments").with(json!({"telemetry": {"service_name": "payments"}})).started().await;
    let shop = shop.with(json!({"modules": {"payments": {"mode": "remote", "url": payments.url()}}})).started().await;
    shop.shelve("A", 100, 9).await;
    // A slow payment is settled by an event.
    shop.order(&[("A", 1)], "tok_slow").header("traceparent", &traceparent()).await.expect(201);

    let expected = BTreeSet::from(
        [
            "banyan: POST /v1/orders",
            "banyan: catalog.offers",
            "banyan: warehouse.reserve",
            "banyan: payments.charge",
            "payments: charge",
            "banyan: orders.payments",
            "banyan: warehouse.request_shipment",
        ]
        .map(String::from),
    );
    let is_whole = async || {
        let trace = jaeger.get(&format!("/api/traces/{TRACE}")).await.json()["data"][0].take();
        let spans = trace["spans"].as_array().map_or(&[][..], Vec::as_slice);
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let service = |span: &Value| text(&trace["processes"][text(&span["processID"])]["serviceName"]);
        let names = spans.iter().map(|span| format!("{}: {}", service(span), text(&span["operationName"]))).collect();
        let ids: HashSet<_> = spans.iter().map(|span| text(&span["spanID"])).collect();
        let roots = spans.iter().filter(|span| !ids.contains(&text(&span["references"][0]["spanID"]))).count();
        expected.is_subset(&names) && roots == 1
    };
    eventually("Jaeger has every step, in one tree", is_whole).await;
}

#[tokio::test]
async fn metrics_cover_routes_pools_events_and_sagas_and_a_failure_is_logged_with_its_trace() {
    let shop = shop().await;
    shop.shelve("A", 100, 9).await;
    shop.order(&[("A", 1)], "tok_ok").await.expect(201);
    shop.database().sql("ALTER TABLE warehouse.stock RENAME TO elsewhere").await;
    let failed = shop.get(&stock_path("A")).header("traceparent", &traceparent()).await;
    assert!(failed.status == 500 && !failed.text.contains("relation"), "{failed:?}");

    let expected = [
        r#"banyan_http_request_seconds_count{route="POST /v1/orders",status="201"} 1"#,
        r#"banyan_http_request_seconds_count{route="GET /v1/warehouse/stock/{sku}",status="500"} 1"#,
        r#"banyan_pool_size{module="orders"} 5"#,
        r#"banyan_pool_in_use{module="orders"}"#,
        r#"banyan_event_lag{subscription="orders.shipments"}"#,
        r#"banyan_events_parked{subscription="orders.shipments"} 0"#,
        r#"banyan_saga_oldest_seconds{saga="checkout"}"#,
    ];
    let has_all = async || {
        let metrics = shop.get("/metrics").await.text;
        expected.iter().all(|line| metrics.contains(line))
    };
    eventually("every metric is there", has_all).await;

    let log = shop.log();
    let mut lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let line = lines.find(|line| line["message"] == "a request failed").unwrap();
    assert_eq!(line["span"]["trace_id"], TRACE);
    assert!(line["error"].as_str().unwrap().contains(r#"relation "stock" does not exist"#));
}

#[test]
fn the_alert_rules_fire_when_they_should_and_each_is_explained() {
    let rules = include_str!("../deploy/prometheus/alerts.yml");
    for alert in rules.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")) {
        assert!(include_str!("../docs/operations.md").contains(&format!("`{alert}`")), "{alert} is not explained");
    }
    let Some(promtool) = installed("promtool") else { return };
    for arguments in [["check", "rules", "alerts.yml"], ["test", "rules", "alerts.test.yml"]] {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/prometheus");
        let output = std::process::Command::new(&promtool).args(arguments).current_dir(folder).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
    }
}
