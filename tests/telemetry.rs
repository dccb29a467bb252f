//! What an operator sees: traces, metrics, alert rules and logs.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::routing::post;
use banyan_testkit::{Database, Server, Stub, eventually, free_port, installed, stock_path};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value::StringValue;
use parking_lot::Mutex;
use prost::Message;
use serde_json::{Value, json};

use crate::{BANYAN, shop};

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";

fn traceparent() -> String {
    format!("00-{TRACE}-00f067aa0ba902b7-01")
}

#[tokio::test]
async fn one_trace_follows_an_order_through_a_service_and_back_by_an_event() {
    let exports = Arc::new(Mutex::new(Vec::new()));
    let received = Arc::clone(&exports);
    let collect = async move |body: Bytes| {
        received.lock().extend(ExportTraceServiceRequest::decode(body).unwrap().resource_spans)
    };
    let collector = Stub::serving(Router::new().route("/v1/traces", post(collect))).await;

    let telemetry = json!({"telemetry": {"otlp_url": collector.url}});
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
            "banyan: orders.place",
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
        let (exports, mut names, mut parents) = (exports.lock(), BTreeSet::new(), HashMap::new());
        for export in exports.iter() {
            let service = export.resource.iter().flat_map(|it| &it.attributes).find(|it| it.key == "service.name");
            let Some(StringValue(service)) = service.and_then(|it| it.value.clone()?.value) else {
                panic!("{export:?}")
            };
            for span in
                export.scope_spans.iter().flat_map(|it| &it.spans).filter(|it| hex::encode(&it.trace_id) == TRACE)
            {
                names.insert(format!("{service}: {}", span.name));
                parents.insert(&span.span_id, &span.parent_span_id);
            }
        }
        expected.is_subset(&names) && parents.values().filter(|parent| !parents.contains_key(*parent)).count() == 1
    };
    eventually("the collector has every step, in one tree", is_whole).await;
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
    let lines: Vec<_> = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()).collect();
    assert!(
        lines.iter().all(|line| line["trace_id"].is_string() && line["message"] != "waiting out an outage"),
        "{log}"
    );
    let line = lines.iter().find(|line| line["message"] == "a request failed").unwrap();
    assert_eq!(line["trace_id"], TRACE);
    assert!(line["error"].as_str().unwrap().contains(r#"relation "stock" does not exist"#));
}

#[tokio::test]
async fn a_request_that_a_service_never_answers_is_counted_by_the_proxy() {
    let nowhere = json!({"mode": "remote", "url": format!("http://127.0.0.1:{}", free_port())});
    let shop = crate::server().await.with(json!({"modules": {"orders": nowhere}})).started().await;
    shop.order(&[("A", 1)], "tok_ok").await.expect(503);
    let counted = r#"banyan_http_request_seconds_count{route="POST /v1/orders",status="503"} 1"#;
    assert!(shop.get("/metrics").await.text.contains(counted));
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
