//! A candidate's answers are compared with the local ones, and never seen by a caller.

use std::sync::Arc;

use axum::extract::Path;
use axum::routing::get;
use axum::{Json, Router};
use banyan_testkit::{ADMIN_KEY, Client, Server, Stub, eventually};
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use uuid::Uuid;

use super::{route, status_of};
use crate::shop;

const PRODUCT: &str = "/v1/catalog/products/{sku}";

fn product(description: &str) -> Value {
    let variant = json!({"group": "G", "options": {"ada@example.com": "M"}});
    json!({"title": "Mug", "prices": [{"amount": 255, "currency": "GBP"}], "description": description, "variant": variant})
}

/// Reads a product, and gives the route's report once that read is in it.
async fn compare(shop: &Server, sku: &str) -> Value {
    let report = async || status_of(shop, "catalog").await["shadow"]["routes"][0].clone();
    let (before, reply) = (report().await, shop.get(&format!("/v1/catalog/products/{sku}")).await);
    assert_eq!((reply.status, reply.header("banyan-route")), (200, "local"));
    eventually("it is compared", async || report().await != before).await;
    report().await
}

/// Answers as the shop does, but for what the SKU names.
async fn candidate(shop: Client, sku: String) -> Json<Value> {
    let mut answer = shop.all("/v1/catalog/products").await.into_iter().find(|it| it["sku"] == sku).unwrap();
    match sku.as_str() {
        // No two answers, from either side, hold the same id.
        "fresh" => {
            shop.put("/v1/catalog/products/fresh", product(&Uuid::new_v4().to_string())).await.ok();
            answer["description"] = json!(Uuid::new_v4());
        }
        "ignored" => answer["brand"] = json!("Another"),
        "wrong" => {
            answer["prices"][0]["amount"] = json!(987_654_321);
            answer["variant"]["options"] = json!({});
        }
        _ => {}
    }
    Json(answer)
}

#[tokio::test]
async fn differences_are_found_but_not_in_noise_and_show_no_data() {
    let mut shop = shop().await;
    for sku in ["same", "fresh", "ignored", "wrong"] {
        shop.put(&format!("/v1/catalog/products/{sku}"), product("")).await.ok();
    }
    let client = Client::clone(&shop);
    let service = Stub::serving(Router::new().route(PRODUCT, get(move |Path(sku)| candidate(client, sku)))).await;
    let routes = [format!("GET {PRODUCT}")];
    let settings =
        json!({"mode": "shadow", "url": service.url, "sample_percent": 100, "ignore": ["brand"], "routes": routes});
    route(&mut shop, "catalog", settings).await;

    for (sku, matched) in [("same", 1), ("fresh", 2), ("ignored", 3)] {
        let report = compare(&shop, sku).await;
        assert_eq!(report["matched"], matched, "{sku}: {report}");
    }
    let report = compare(&shop, "wrong").await;
    let found = json!([
        {"path": "prices[].amount", "how": "another value", "count": 1},
        {"path": "variant.options.*", "how": "missing", "count": 1},
    ]);
    assert_eq!(
        (&report["route"], &report["match_rate"], &report["differences"]),
        (&json!(routes[0]), &json!(0.75), &found)
    );
    assert!(["local", "candidate"].iter().all(|side| report[side]["median_ms"].as_f64().unwrap() > 0.0));

    // A change to another module leaves these results alone.
    route(&mut shop, "payments", json!({"mode": "shadow", "url": service.url})).await;
    let status = status_of(&shop, "catalog").await;
    assert_eq!((&status["shadow"]["routes"][0], &status["next"]["safe"]), (&report, &json!(false)));
    assert!(["ada@", "987654321", ADMIN_KEY].iter().all(|private| !status.to_string().contains(private)));
}

#[tokio::test]
async fn a_candidate_that_hangs_delays_nobody_and_gets_few_reads_and_no_write() {
    let (mut shop, arrivals) = (shop().await, Arc::new(Semaphore::new(0)));
    let counter = Arc::clone(&arrivals);
    let hang = move || async move {
        counter.add_permits(1);
        std::future::pending::<()>().await;
    };
    let service = Stub::serving(Router::new().route(PRODUCT, axum::routing::any(hang))).await;
    route(
        &mut shop,
        "catalog",
        json!({"mode": "shadow", "url": service.url, "sample_percent": 100, "timeout_seconds": 600}),
    )
    .await;
    shop.shelve("A", 255, 5).await;
    for _ in 0..40 {
        shop.get("/v1/catalog/products/A").await.expect(200);
    }
    eventually("reads arrive", async || arrivals.available_permits() >= 16).await;
    assert_eq!(status_of(&shop, "catalog").await["shadow"]["routes"][0]["skipped"], 24);
    assert_eq!(arrivals.available_permits(), 16);
}
