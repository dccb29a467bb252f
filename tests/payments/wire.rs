//! The adapter against localstripe, which others wrote from Stripe's documents.

use std::process::Stdio;

use banyan_testkit::{Client, eventually, free_port, installed};
use serde_json::{Value, json};
use tokio::process::Command;

use super::{Learns, SECRET_KEY, WEBHOOK, WEBHOOK_SECRET, ask, payment, pence, refund, refunds_path, settings};
use crate::server;

const WRAPPER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/payments/serve_localstripe.py");

#[tokio::test]
async fn localstripe_understands_the_adapter_and_the_adapter_it() {
    let Some(_) = installed("localstripe") else { return };
    let port = free_port().to_string();
    let _process =
        Command::new("python3").args([WRAPPER, &port]).stdin(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    let stripe = Client::new(&format!("http://127.0.0.1:{port}"));
    let post = async |path: &str, body: Value| stripe.post(path, body).token(SECRET_KEY).await.ok();
    let card = async |number: &str| {
        let card = json!({"number": number, "exp_month": 12, "exp_year": 2099, "cvc": "123"});
        post("/v1/payment_methods", json!({"type": "card", "card": card})).await["id"].as_str().unwrap().to_owned()
    };
    eventually("localstripe is up", async || stripe.get("/v1/events").await.status != 0).await;
    let mut shop = server().await.with(settings(stripe.url(), Learns::ByWebhook)).started().await;
    post("/_config/webhooks/shop", json!({"url": format!("{}{WEBHOOK}", shop.url()), "secret": WEBHOOK_SECRET})).await;
    shop.shelve("A", 1000, 10).await;

    let paid = shop.order(&[("A", 2)], &card("4242424242424242").await).await.expect(201);
    assert_eq!(paid["status"], "confirmed");
    assert_eq!(refund(&shop, &paid, "k", 300).await.expect(201)["status"], "succeeded");
    assert_eq!(shop.cancel(&paid).await.expect(200)["status"], "cancelled");
    let refunds = shop.all(&refunds_path(&paid)).await;
    assert_eq!(refunds.len(), 2);
    for (ours, amount) in refunds.iter().zip([1700, 300]) {
        let theirs = stripe.get(&format!("/v1/refunds/{}", ours["reference"].as_str().unwrap())).token(SECRET_KEY);
        assert_eq!((&ours["amount"], &theirs.await.expect(200)["amount"]), (&pence(amount), &json!(amount)));
    }
    for token in [card("4000000000000341").await, "pm_unknown".to_owned()] {
        assert_eq!(shop.order(&[("A", 1)], &token).await.expect(201)["reason"], "payment_declined");
    }

    // Only localstripe's own signed webhook can tell the shop of this.
    let challenged = shop.order(&[("A", 1)], &card("4000002760003184").await).await.expect(201);
    let secret = challenged["action"].as_str().unwrap();
    let path = format!("/v1/payment_intents/{}/_authenticate", secret.split_once("_secret_").unwrap().0);
    post(&path, json!({"client_secret": secret, "success": true})).await;
    shop.order_becomes(&challenged, "confirmed").await;
    shop.balance(&[]).await;

    shop.stop().await;
    let shop = shop.with(json!({"payments": {"capture": "shipment"}})).started().await;
    let held = shop.order(&[("A", 1)], &card("4242424242424242").await).await.expect(201);
    assert_eq!(payment(&shop, &held).await["status"], "authorized");
    assert_eq!(ask(&shop, "capture", held["id"].clone()).await, json!({"done": "captured"}));
}
