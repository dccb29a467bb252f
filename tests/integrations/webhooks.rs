use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use banyan_testkit::{eventually, id_of};
use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use parking_lot::Mutex;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::{logged, subscribed};
use crate::server;

const KEY: &[u8] = b"a key that is thirty-two bytes..";

/// An endpoint on loopback, which keeps the id and body of each request that is rightly signed.
#[derive(Clone)]
struct Receiver {
    port: u16,
    status: Arc<AtomicU16>,
    got: Arc<Mutex<Vec<(String, Value)>>>,
}

impl Receiver {
    /// With a status of 0 it never answers.
    async fn answering(status: u16) -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let this =
            Self { port: socket.local_addr().unwrap().port(), status: Arc::new(status.into()), got: Arc::default() };
        let Self { status, got, .. } = this.clone();
        let receive = async move |headers: HeaderMap, body: String| {
            let header = |name| headers[name].to_str().unwrap().to_owned();
            let signed = format!("{}.{}.{body}", header("webhook-id"), header("webhook-timestamp"));
            let mac = Hmac::<sha2::Sha256>::new_from_slice(KEY).unwrap().chain_update(signed).finalize();
            assert_eq!(header("webhook-signature"), format!("v1,{}", BASE64_STANDARD.encode(mac.into_bytes())));
            got.lock().push((header("webhook-id"), serde_json::from_str(&body).unwrap()));
            match StatusCode::from_u16(status.load(Ordering::Relaxed)) {
                Ok(status) => status,
                Err(_) => std::future::pending().await,
            }
        };
        tokio::spawn(axum::serve(socket, Router::new().fallback(receive)).into_future());
        this
    }

    fn wanting(&self, host: &str, events: &str) -> Value {
        let secret = format!("whsec_{}", BASE64_STANDARD.encode(KEY));
        json!({"url": format!("http://{host}:{}/", self.port), "secret": secret, "events": [events]})
    }
}

#[tokio::test]
async fn each_endpoint_gets_its_own_events_whatever_the_others_do() {
    const CONFIRMED: &str = "banyan.orders.order.confirmed";
    let [good, silent, flaky, gone] =
        futures_util::future::join_all([204, 0, 500, 410].map(Receiver::answering)).await.try_into().ok().unwrap();
    let webhooks = json!({
        "good": good.wanting("localhost", CONFIRMED), "silent": silent.wanting("127.0.0.1", "banyan.orders.*"),
        "flaky": flaky.wanting("127.0.0.1", CONFIRMED), "gone": gone.wanting("127.0.0.1", CONFIRMED),
    });
    let settings = json!({"webhooks": webhooks, "allow_networks": ["127.0.0.0/8"], "first_retry_seconds": 0.05});
    let shop = server().await.with(json!({"integrations": settings})).started().await;
    subscribed(&shop, 1).await;
    shop.shelve("A", 100, 10).await;
    let order = shop.order(&[("A", 1)], "tok_ok").await.expect(201);

    let first = logged(&shop, "good", "delivered", 1).await.remove(0);
    let (id, body) = good.got.lock()[0].clone();
    assert_eq!((&first["event_id"], &body["type"]), (&json!(id), &json!(CONFIRMED)));
    assert_eq!(body["data"]["state"]["id"], id_of(&order));

    eventually("it is retried", async || flaky.got.lock().len() >= 2).await;
    flaky.status.store(200, Ordering::Relaxed);
    let retried = logged(&shop, "flaky", "delivered", 1).await;
    assert_eq!(retried[0]["attempts"][0]["result"], "500 Internal Server Error");
    assert!(flaky.got.lock().iter().all(|got| *got == (id.clone(), body.clone())), "a retry is the same message");

    logged(&shop, "gone", "failed", 1).await;
    shop.order(&[("A", 1)], "tok_ok").await.expect(201);
    logged(&shop, "good", "delivered", 2).await;
    logged(&shop, "silent", "pending", 4).await;
    assert_eq!(gone.got.lock().len(), 1, "410 disables an endpoint");
    gone.status.store(200, Ordering::Relaxed);
    assert_eq!(shop.post("/v1/integrations/channels/gone/replay", json!({})).await.expect(202)["replayed"], 2);
    logged(&shop, "gone", "delivered", 2).await;

    shop.post(&format!("/v1/integrations/deliveries/{}/replay", id_of(&first)), json!({})).await.expect(202);
    eventually("it is replayed", async || good.got.lock().get(2).is_some_and(|got| got.0 == id)).await;
}

#[tokio::test]
async fn a_private_target_is_refused_by_address_and_by_name() {
    let receiver = Receiver::answering(200).await;
    let at = |host| json!({"integrations": {"webhooks": {"near": receiver.wanting(host, "banyan.catalog.*")}}});
    let shop = server().await.with(at("127.0.0.1"));
    let refusal = String::from_utf8(shop.run(&["serve"]).await.stderr).unwrap();
    assert!(refusal.contains("integrations.webhooks.near: url: 127.0.0.1 is not a public address"), "{refusal}");

    let shop = shop.with(at("localhost")).started().await;
    subscribed(&shop, 2).await;
    shop.shelve("A", 100, 10).await;
    let result = async || logged(&shop, "near", "pending", 1).await[0]["attempts"][0]["result"].to_string();
    eventually("it is refused", async || result().await.contains("is not a public address")).await;
    assert!(receiver.got.lock().is_empty());
}

#[tokio::test]
async fn an_erased_customer_leaves_the_delivery_log() {
    let receiver = Receiver::answering(200).await;
    let webhooks = json!({"erp": receiver.wanting("127.0.0.1", "banyan.orders.order.rejected")});
    let settings = json!({"webhooks": webhooks, "allow_networks": ["127.0.0.1/32"]});
    let shop = server().await.with(json!({"integrations": settings})).started().await;
    subscribed(&shop, 1).await;
    shop.shelve("A", 100, 10).await;
    let order = shop.order(&[("A", 1)], "tok_declined").await.expect(201);
    let delivery = logged(&shop, "erp", "delivered", 1).await.remove(0);
    let path = format!("/v1/integrations/deliveries/{}/payload", id_of(&delivery));
    assert!(shop.get(&path).await.text.contains("1 High St"));

    shop.database().sql("ALTER TABLE integrations.deliveries ADD CHECK (status <> 'pending') NOT VALID").await;
    shop.order(&[("A", 1)], "tok_declined").await.expect(201);
    let parked = async || shop.get("/v1/integrations/events/parked").await.text;
    eventually("an event is parked", async || parked().await.contains("1 High St")).await;

    shop.post("/v1/orders/erasures", json!({"customer_id": "c1"})).await.expect(202);
    let erased = json!({"order_id": id_of(&order), "erased": true});
    eventually("it is erased", async || shop.get(&path).await.json()["data"] == erased).await;
    eventually("the parked event is gone", async || !parked().await.contains("1 High St")).await;
}

#[tokio::test]
async fn an_event_that_comes_too_late_waits_in_the_log_for_a_replay() {
    let receiver = Receiver::answering(200).await;
    let webhooks = json!({"cdn": receiver.wanting("127.0.0.1", "banyan.storefront.listings.changed")});
    let settings = json!({"webhooks": webhooks, "allow_networks": ["127.0.0.1/32"]});
    let mut shop = server().await.with(json!({"integrations": settings})).started().await;
    subscribed(&shop, 2).await;
    let reader = "integrations:deliveries-of-storefront";
    let readers = "/v1/storefront/events/readers";
    eventually("it has reported", async || shop.get(readers).await.text.contains(reader)).await;
    shop.stop().await;

    let without = shop.replica().with(json!({"integrations": null})).started().await;
    without.shelve("A", 100, 10).await;
    let published = "SELECT count(*) FROM storefront.event_log";
    eventually("it is listed", async || without.database().number(published).await == 1).await;
    without.database().sql("UPDATE storefront.event_log SET time = time - interval '5 days'").await;
    without.call(Method::DELETE, &format!("{readers}/{reader}")).await.expect(204);

    shop.start().await;
    let late = logged(&shop, "cdn", "failed", 1).await;
    assert!(late[0]["attempts"][0]["result"].to_string().contains("older than retry_hours"), "{late:?}");
    assert!(receiver.got.lock().is_empty());
    shop.post("/v1/integrations/channels/cdn/replay", json!({})).await.expect(202);
    logged(&shop, "cdn", "delivered", 1).await;
    assert_eq!(receiver.got.lock()[0].1["data"]["skus"], json!(["A"]));
}
