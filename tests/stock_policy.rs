//! Stock that is not tracked, or may be back-ordered.

use banyan_testkit::stock_path;
use serde_json::json;

use crate::returns::{ask_back, settle, units};
use crate::shop;

#[tokio::test]
async fn an_untracked_sku_never_runs_out() {
    let shop = shop().await;
    shop.shelve("EBOOK", 500, 0).await;
    shop.put(&stock_path("EBOOK"), json!({"on_hand": 0, "policy": "untracked"})).await.expect(200);
    let order = shop.order(&[("EBOOK", 7)], "tok_ok").await.expect(201);
    assert_eq!(order["status"], "confirmed");
    shop.dispatch(&order, "ship").await.expect(200);
    assert_eq!(shop.on_hand_and_reserved("EBOOK").await, (0, 0));
    shop.order_becomes(&order, "shipped").await;
    settle(&shop, &ask_back(&shop, &order, units(0, 7)).await.expect(201), json!({})).await;
    assert_eq!(shop.on_hand_and_reserved("EBOOK").await, (0, 0));
}

#[tokio::test]
async fn a_back_order_is_taken_at_once_and_shipped_when_it_has_come_in() {
    let (shop, stock) = (shop().await, stock_path("SOFA"));
    shop.shelve("SOFA", 50_000, 1).await;
    shop.put(&stock, json!({"on_hand": 1, "policy": "backordered"})).await.expect(200);
    let order = shop.order(&[("SOFA", 3)], "tok_ok").await.expect(201);
    assert_eq!((&order["status"], &shop.get(&stock).await.ok()["available"]), (&json!("confirmed"), &json!(-2)));

    shop.dispatch(&order, "ship").await.expect(409);
    shop.put(&stock, json!({"on_hand": 1, "policy": "tracked"})).await.expect(409);
    assert_eq!(shop.put(&stock, json!({"on_hand": 4})).await.expect(200)["policy"], "backordered");
    shop.dispatch(&order, "ship").await.expect(200);
    assert_eq!(shop.on_hand_and_reserved("SOFA").await, (1, 0));
}
