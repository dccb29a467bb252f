//! The storefront, from a buyer's and a crawler's side.

mod browsing;
mod feeds;
mod following;

use banyan_testkit::{Client, eventually, product_path, stock_path};
use serde_json::{Value, json};

const PRODUCTS: &str = "/v1/storefront/products";

fn gbp(amount: i64) -> Value {
    json!([{"amount": amount, "currency": "GBP"}])
}

async fn stock(shop: &Client, sku: &str, product: Value) {
    shop.put(&product_path(sku), product).await.ok();
    shop.put(&stock_path(sku), json!({"on_hand": 1})).await.ok();
}

fn skus(items: &[Value]) -> Vec<&str> {
    items.iter().map(|item| item["sku"].as_str().unwrap()).collect()
}

async fn comes_to_show(shop: &Client, query: &str, due: &[&str]) {
    let path = format!("{PRODUCTS}?{query}");
    eventually(&format!("{path} shows {due:?}"), async || skus(&shop.all(&path).await) == due).await;
}

async fn rebuild(shop: &Client, copy: &str) {
    shop.post(&format!("/v1/storefront/events/subscriptions/storefront.{copy}/rebuild"), json!({})).await.expect(202);
}

async fn settles(shop: &Client) {
    eventually("the read model has caught up", async || {
        let subscriptions = shop.all("/v1/storefront/events/subscriptions").await;
        subscriptions.iter().all(|it| it["rebuilding"] == false && it["lag"] == 0 && it["parked"] == 0)
    })
    .await;
}
