use banyan_testkit::{Client, eventually, id_of, order_body};
use serde_json::{Value, json};

use super::fake::Fault;
use super::{Learns, ask, in_both_forms, payment, pence, refund, refunded_becomes, refunds_path};
use crate::orders::shipped;
use crate::returns::{ask_back, receive, units};

/// Waits for a saga to be listed because its refund has failed.
async fn failing_refund(shop: &Client) -> Value {
    let listed = async || shop.all("/v1/orders/sagas").await.pop().unwrap_or_default();
    let has_failed = async || listed().await["last_error"].to_string().contains("the refund has failed");
    eventually("it is listed", has_failed).await;
    listed().await
}

#[tokio::test]
async fn each_refund_counts_once_whoever_made_it_and_however_often_it_is_reported() {
    in_both_forms(Learns::ByWebhook, json!({}), async |rig| {
        let order = rig.bought("pm_ok", "confirmed").await;
        let first = refund(rig, &order, "first", 1000).await.expect(201);
        for _ in 0..3 {
            rig.deliver(&order, "refund.created").await;
        }
        assert_eq!(refund(rig, &order, "first", 1000).await.expect(201), first);
        assert_eq!(payment(rig, &order).await["refunded"], pence(1000));

        refund(rig, &order, "second", 1000).await.expect(201);
        rig.stripe.refund_in_dashboard(&order, 500);
        rig.deliver(&order, "refund.created").await;
        assert_eq!(payment(rig, &order).await["refunded"], pence(2500));

        // Stripe refuses what a refund that we have not heard of leaves no room for.
        rig.stripe.refund_in_dashboard(&order, 500);
        assert_eq!(refund(rig, &order, "third", 2500).await.expect(201)["status"], "failed");
        assert!(refund(rig, &order, "fourth", 2500).await.expect(409)["detail"].to_string().contains("20.00 GBP"));
        rig.stripe.refund_in_dashboard(&order, 500);
        assert_eq!(rig.cancel(&order).await.expect(200)["status"], "cancelled");
        let paid = payment(rig, &order).await;
        assert_eq!((&paid["refunded"], &paid["refunded_by_staff"]), (&pence(5000), &pence(3500)));
        let refunds = rig.all(&refunds_path(&order)).await;
        let count = |origin| refunds.iter().filter(|it| it["origin"] == origin && it["status"] == "succeeded").count();
        assert_eq!((["order", "staff", "gateway"].map(count), refunds.len()), ([1, 2, 3], 7));
        assert_eq!(rig.stripe.given_back(&order), 5000);
    })
    .await;
}

#[tokio::test]
async fn a_refund_whose_outcome_is_unknown_is_made_once_even_after_its_key_has_expired() {
    in_both_forms(Learns::ByAsking, json!({}), async |rig| {
        let order = rig.bought("pm_ok", "confirmed").await;
        for (fault, due) in [Fault::DropReply, Fault::ErrorAfter, Fault::ErrorBefore].into_iter().zip([100, 200, 300]) {
            rig.stripe.spoil("refunds", fault);
            assert_eq!(refund(rig, &order, &format!("{fault:?}"), 100).await.expect(202)["status"], "pending");
            rig.stripe.struck().await;
            rig.stripe.forget_keys();
            refunded_becomes(rig, &order, due).await;
            assert_eq!(rig.stripe.given_back(&order), due, "{fault:?}");
        }
        rig.stripe.refund_in_dashboard(&order, 50);
        refunded_becomes(rig, &order, 350).await;

        rig.stripe.hide_refunds(true);
        assert_eq!(refund(rig, &order, "unlisted", 100).await.expect(202)["status"], "pending");
        rig.stripe.hide_refunds(false);
        refunded_becomes(rig, &order, 450).await;
    })
    .await;
}

#[tokio::test]
async fn a_refund_that_is_pending_or_fails_is_owed_until_it_is_made_good() {
    in_both_forms(Learns::ByAsking, json!({}), async |rig| {
        let (order, host) = (rig.bought("pm_ok", "confirmed").await, rig.payments_host().clone());
        let part = json!({"order_id": id_of(&order), "key": uuid::Uuid::new_v4(), "amount": pence(1000)});
        assert_eq!(ask(&host, "refund_part", part.clone()).await, json!({"done": "fully"}));
        rig.stripe.end_last_refund("failed");
        refunded_becomes(rig, &order, 0).await;
        refund(rig, &order, "again", 1000).await.expect(201);
        assert_eq!(ask(&host, "refund_part", part).await, json!({"done": "fully"}));
        assert_eq!(payment(rig, &order).await["refunded_by_staff"], pence(0));

        rig.stripe.slow_refunds(true);
        refund(rig, &order, "slow", 1000).await.expect(202);
        refund(rig, &order, "too much", 3001).await.expect(409);
        rig.stripe.end_last_refund("succeeded");
        refunded_becomes(rig, &order, 2000).await;

        rig.cancel(&order).without("prefer").await.ok();
        eventually("the rest is sent", async || rig.stripe.given_back(&order) == 5000).await;
        rig.stripe.end_last_refund("failed");
        assert_eq!(failing_refund(rig).await["order_id"], order["id"]);
        rig.order_becomes(&order, "cancelling").await;
        let transfer = json!({"amount": pence(3000), "offline": true});
        rig.post(&refunds_path(&order), transfer).header("idempotency-key", "transfer").await.expect(201);
        rig.order_becomes(&order, "cancelled").await;
        assert_eq!(rig.stripe.given_back(&order), 2000);
        let events = json!(rig.shop.database().events("payments").await).to_string();
        assert_eq!(events.matches("payment.refund_failed").count(), 2);
    })
    .await;
}

#[tokio::test]
async fn a_return_whose_refund_has_failed_is_listed_until_it_is_made_good() {
    in_both_forms(Learns::ByAsking, json!({}), async |rig| {
        let order = shipped(&rig.shop, order_body(&[("A", 1)], "pm_ok")).await;
        let asked = ask_back(&rig.shop, &order, units(0, 1)).await.expect(201);
        rig.stripe.slow_refunds(true);
        receive(&rig.shop, &asked, json!({})).await;
        eventually("it is sent", async || rig.stripe.given_back(&order) == 1000).await;
        rig.stripe.end_last_refund("failed");
        assert_eq!(failing_refund(rig).await["return_id"], asked["id"]);

        let transfer = json!({"amount": pence(1000), "offline": true});
        rig.post(&refunds_path(&order), transfer).header("idempotency-key", "transfer").await.expect(201);
        eventually("it ends", async || rig.history(&order).await.ends_with("return_refunded")).await;
    })
    .await;
}
