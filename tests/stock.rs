//! Nothing is oversold, and no order waits on another.

use banyan_testkit::{at_once, eventually, stock_path};
use serde_json::json;

use crate::{server, shop};

#[tokio::test]
async fn fifty_buyers_on_two_replicas_get_the_last_five() {
    let shop = shop().await;
    let replica = shop.replica().started().await;
    shop.shelve("A", 100, 5).await;
    at_once([&shop, &replica].repeat(25).into_iter().map(|it| it.order(&[("A", 1)], "tok_ok"))).await;
    let orders = shop.balance(&[]).await;
    assert_eq!((orders["confirmed"], orders["rejected"], shop.all("/v1/payments").await.len()), (5, 45, 5));
}

#[tokio::test]
async fn a_basket_is_reserved_whole_or_not_at_all() {
    let shop = shop().await;
    shop.shelve("A", 100, 5).await;
    shop.shelve("B", 100, 5).await;
    for basket in [[("A", 3), ("A", 3)], [("A", 1), ("B", 6)]] {
        assert_eq!(shop.order(&basket, "tok_ok").await.expect(201)["reason"], "out_of_stock");
        assert_eq!(shop.on_hand_and_reserved("A").await, (5, 0));
    }
}

#[tokio::test]
async fn crossed_baskets_neither_deadlock_nor_exhaust_a_pool_of_two() {
    let shop = server().await.with(json!({"postgres": {"pool_size": 2}})).started().await;
    let replica = shop.replica().started().await;
    shop.shelve_many(2).await;
    let crossed = |_| [shop.order(&[("S0", 1), ("S1", 1)], "tok_ok"), replica.order(&[("S1", 1), ("S0", 1)], "tok_ok")];
    for reply in at_once((0..50).flat_map(crossed)).await {
        assert_eq!(reply.expect(201)["status"], "confirmed");
    }
    assert!(!(shop.log() + &replica.log()).contains("deadlock"));
    assert_eq!(shop.balance(&[]).await["confirmed"], 100);
}

#[tokio::test]
async fn a_payment_that_is_still_open_holds_up_no_other_order_for_its_sku() {
    let shop = shop().await;
    shop.shelve("A", 100, 5).await;
    let waiting = shop.order(&[("A", 1)], "tok_abandoned").await.expect(201);
    shop.order(&[("A", 1)], "tok_slow").without("prefer").await.expect(201);
    eventually("both charges begin", async || shop.all("/v1/payments").await.len() == 2).await;
    assert_eq!(shop.order(&[("A", 1)], "tok_ok").await.expect(201)["status"], "confirmed");
    assert_eq!(shop.order_becomes(&waiting, "requires_action").await["action"], "sandbox");
    assert_eq!(shop.on_hand_and_reserved("A").await, (5, 3));
}

#[tokio::test]
async fn adjustments_count_once_are_recorded_and_spare_what_is_reserved() {
    let shop = shop().await;
    shop.shelve("A", 100, 5).await;
    shop.order(&[("A", 3)], "tok_ok").await.expect(201);
    let (stock, adjustments) = (stock_path("A"), stock_path("A") + "/adjustments");
    let adjust = |key, delta: i64| shop.post(&adjustments, json!({"delta": delta})).header("idempotency-key", key);
    let stale = shop.get(&stock).await;

    let replies = at_once((0..10).map(|_| adjust("delivery", 4))).await;
    assert!(replies.iter().all(|reply| reply.ok()["on_hand"] == 9));
    assert_eq!(replies.iter().filter(|reply| reply.status == 201).count(), 1);
    adjust("delivery", 5).await.expect(422);
    adjust("breakage", -7).await.expect(409);
    adjust("overflow", i64::MAX).await.expect(422);
    shop.put(&stock, json!({"on_hand": 2})).await.expect(409);

    let count = |etag| shop.put(&stock, json!({"on_hand": 3})).header("if-match", etag);
    let fresh = shop.get(&stock).await;
    count(stale.header("etag")).await.expect(412);
    count(fresh.header("etag")).await.expect(200);
    let deltas: Vec<_> = shop.all(&adjustments).await.into_iter().map(|it| it["delta"].clone()).collect();
    assert_eq!(deltas, [-6, 4, 5]);
    assert_eq!(shop.on_hand_and_reserved("A").await, (3, 3));
}
