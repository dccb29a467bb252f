use banyan_testkit::{at_once, id_of};
use serde_json::json;
use uuid::Uuid;

use super::fake::Stripe;
use super::{Learns, ask, payment, pence, refund, refunds_path, settings, webhook};
use crate::{server, shop};

#[tokio::test]
async fn refunds_never_exceed_the_charge() {
    let shop = shop().await;
    let replica = shop.replica().started().await;
    shop.shelve("A", 1000, 10).await;
    let order = shop.order(&[("A", 1)], "tok_ok").await.expect(201);
    let part = |key: u128, amount| json!({"order_id": id_of(&order), "key": Uuid::from_u128(key), "amount": amount});
    let euros = json!({"amount": 1, "currency": "EUR"});
    for (request, due) in [
        (part(1, pence(300)), json!({"done": "fully"})),
        (part(1, pence(300)), json!({"done": "fully"})),
        (part(1, pence(301)), json!({"refused": "key_reused"})),
        (part(2, pence(701)), json!({"refused": "exceeds_captured"})),
        (part(2, euros.clone()), json!({"refused": "wrong_currency"})),
    ] {
        assert_eq!(ask(&shop, "refund_part", request).await, due);
    }
    for (amount, field) in [(euros, "amount.currency"), (pence(0), "amount.amount")] {
        let call = shop.post(&refunds_path(&order), json!({"amount": amount})).header("idempotency-key", "k");
        assert_eq!(call.await.expect(422)["field"], field);
    }
    refund(&shop, &json!({"id": Uuid::nil()}), "k", 1).await.expect(404);
    refund(&shop, &order, "k", 100).await.expect(201);
    assert_eq!(refund(&shop, &order, "k", 101).await.expect(422)["field"], "Idempotency-Key");

    let replies = at_once((0..20).map(|n| refund([&shop, &replica][n % 2], &order, &n.to_string(), 100))).await;
    assert_eq!(replies.iter().filter(|reply| reply.status == 409).count(), 14);
    super::refunded_becomes(&shop, &order, 1000).await;
    let paid = payment(&shop, &order).await;
    assert_eq!((&paid["status"], &paid["refunded_by_staff"]), (&json!("refunded"), &pence(700)));
    assert_eq!(ask(&shop, "payments", json!({"limit": 10})).await, json!({"done": [paid]}));

    let page = shop.get(&format!("{}?limit=5", refunds_path(&order))).await.expect(200);
    let rest = shop.get(&format!("{}?cursor={}", refunds_path(&order), page["next_cursor"].as_str().unwrap())).await;
    assert_eq!(rest.expect(200)["items"], json!(shop.all(&refunds_path(&order)).await[5..8]));
}

#[tokio::test]
async fn a_payment_that_settles_at_once_is_two_writes_and_the_second_is_heap_only() {
    let mut shop = shop().await;
    shop.shelve("A", 1000, 10).await;
    for token in ["tok_ok", "tok_ok", "tok_declined"] {
        shop.order(&[("A", 1)], token).await.expect(201);
    }
    // A connection reports its counts when it closes.
    shop.stop().await;
    let counts = "SELECT concat_ws(' ', n_tup_ins, n_tup_upd, n_tup_hot_upd) FROM pg_stat_all_tables
                  WHERE relid = 'payments.payments'::regclass";
    banyan_testkit::eventually("the counts are in", async || shop.database().sql(counts).await == ["3 3 3"]).await;
}

#[tokio::test]
async fn a_payment_that_was_saved_during_its_charge_is_read_again_and_captured_once() {
    let shop = shop().await;
    shop.shelve("A", 1000, 10).await;
    // As if someone had saved each new payment before the gateway answered.
    shop.database().sql("ALTER TABLE payments.payments ALTER saves SET DEFAULT 1").await;
    let order = shop.order(&[("A", 1)], "tok_ok").await.expect(201);
    assert_eq!(shop.history(&order).await, "placed stock_reserved payment_captured confirmed");
    assert_eq!(payment(&shop, &order).await["captured"], pence(1000));
    assert_eq!(shop.database().number("SELECT saves FROM payments.payments").await, 2);
    assert_eq!(shop.database().events("payments").await.len(), 1);
}

#[tokio::test]
async fn a_sandbox_order_can_be_cancelled_after_going_live() {
    let (mut shop, stripe) = (shop().await, Stripe::start().await);
    shop.shelve("A", 1000, 10).await;
    let order = shop.order(&[("A", 1)], "tok_ok").await.expect(201);
    webhook(&shop, "t=1", "{}").await.expect(404);
    shop.stop().await;
    let shop = shop.with(settings(stripe.url(), Learns::ByWebhook)).started().await;
    assert_eq!(shop.cancel(&order).await.expect(200)["status"], "cancelled");
    assert_eq!(shop.order(&[("A", 1)], "tok_ok").await.expect(201)["reason"], "payment_declined");
}

#[tokio::test]
async fn a_mistake_in_the_settings_stops_the_start_and_is_named() {
    let (mut shop, stripe) = (server().await, Stripe::start().await);
    for (mistake, key) in [
        (json!({"gateway": null}), "payments.gateway"),
        (json!({"stripe": null}), "payments.stripe.secret_key"),
        (json!({"stripe": {"secret_key": "pk_test_1"}}), "payments.stripe.secret_key"),
        (json!({"stripe": {"webhook_secret": "sk_test_1"}}), "payments.stripe.webhook_secret"),
        (json!({"stripe": {"url": stripe.url().replace("http", "ftp")}}), "payments.stripe.url"),
    ] {
        shop = shop.with(settings(stripe.url(), Learns::ByWebhook)).with(json!({"payments": mistake}));
        let output = shop.run(&["serve"]).await;
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && said.contains(key) && !said.contains("_test_"), "{said}");
    }
}
