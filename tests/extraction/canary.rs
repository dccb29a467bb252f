//! A share of callers goes to the candidate, and comes back if it is not fit.

use std::collections::BTreeSet;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::post;
use banyan_testkit::{SERVICE_TOKEN, Server, Stub, customer_token, eventually};
use serde_json::{Value, json};

use super::{route, status_of};
use crate::shop;

/// Which of forty customers are answered by the candidate.
async fn taken(shop: &Server) -> BTreeSet<u8> {
    let mut taken = BTreeSet::new();
    for customer in 0..40 {
        let reply = shop.get("/v1/catalog/products").token(&customer_token(&format!("c{customer}"))).await;
        reply.expect(200);
        taken.extend((reply.header("banyan-route") == "remote").then_some(customer));
    }
    taken
}

async fn canary(shop: &Server, module: &str) -> Value {
    status_of(shop, module).await["canary"].take()
}

#[tokio::test]
async fn callers_stick_to_their_side_and_return_when_the_candidate_dies() {
    let mut shop = shop().await;
    let mut service = shop.service("catalog,payments").started().await;
    let settings = json!({"mode": "canary", "url": service.url(), "percent": 30, "max_latency_ms": 60_000});
    route(&mut shop, "catalog", settings.clone()).await;
    let few = taken(&shop).await;
    assert!((4..=20).contains(&few.len()) && taken(&shop).await == few, "{few:?}");
    route(&mut shop, "catalog", json!({"percent": 70})).await;
    let more = taken(&shop).await;
    assert!(more.is_superset(&few) && (few.len() + 1..40).contains(&more.len()), "{more:?}");

    // Nobody asks for a payment here, so all that its candidate gets are the saga's calls.
    route(&mut shop, "payments", settings).await;
    shop.shelve("A", 255, 1000).await;
    let sell =
        async |shop: &Server| assert_eq!(shop.order(&[("A", 1)], "tok_ok").await.expect(201)["status"], "confirmed");
    let until = async |shop: &Server, holds: fn(&Value) -> bool| {
        eventually("the canary gets there", async || {
            sell(shop).await;
            holds(&canary(shop, "payments").await)
        })
        .await;
    };
    until(&shop, |canary| canary["calls"] != 0).await;

    route(&mut shop, "catalog", json!({"percent": 100})).await;
    route(&mut shop, "payments", json!({"percent": 100})).await;
    service.kill();
    assert_eq!(taken(&shop).await, BTreeSet::new());
    assert_eq!(canary(&shop, "catalog").await["returned"], "5 of its last 5 calls failed, which is over 5%");
    until(&shop, |canary| canary["returned"].is_string()).await;

    service.start().await;
    assert_eq!(taken(&shop).await, BTreeSet::new());
    route(&mut shop, "catalog", json!({"max_error_percent": 100})).await;
    eventually("it is tried again", async || taken(&shop).await.len() == 40).await;
    shop.balance(&[]).await;
}

#[tokio::test]
async fn a_write_that_fails_there_is_not_repeated_here_and_slowness_returns_traffic() {
    let mut shop = shop().await;
    let slowly_fail = async |method: axum::http::Method| {
        tokio::time::sleep(Duration::from_millis(30)).await;
        if method == "PUT" { StatusCode::INTERNAL_SERVER_ERROR } else { StatusCode::NO_CONTENT }
    };
    let service = Stub::serving(Router::new().fallback(slowly_fail)).await;
    route(&mut shop, "catalog", json!({"mode": "canary", "url": service.url, "percent": 100, "max_latency_ms": 10}))
        .await;
    let path = "/v1/catalog/products/A";
    assert_eq!(shop.put(path, json!({"title": "Mug", "prices": []})).await.status, 500);
    for _ in 0..5 {
        assert_eq!(shop.delete(path).await.header("banyan-route"), "remote");
    }
    assert_eq!(canary(&shop, "catalog").await["returned"], "5 of its last 6 calls took over 10 ms");
    shop.get(path).await.expect(404);
}

#[tokio::test]
async fn a_candidate_that_hangs_holds_up_no_call_from_another_process() {
    let (mut shop, offers) = (shop().await, "/internal/catalog/offers");
    let service = Stub::serving(Router::new().route(offers, post(std::future::pending::<()>))).await;
    let settings = json!({"mode": "canary", "url": service.url, "percent": 100, "max_latency_ms": 10});
    route(&mut shop, "catalog", settings).await;
    for _ in 0..5 {
        let reply = shop.post(offers, json!([])).token(SERVICE_TOKEN).header("banyan-deadline", "3600000").await;
        assert_eq!((reply.status, reply.header("banyan-route")), (200, "local"));
    }
    assert_eq!(canary(&shop, "catalog").await["returned"], "5 of its last 5 calls failed, which is over 5%");
}
