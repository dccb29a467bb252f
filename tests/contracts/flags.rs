//! One setting moves a module to another process.

use banyan_testkit::eventually;
use serde_json::json;

use crate::server;

async fn runs_remotely(module: &str, path: &str) {
    let mut shop = server().await;
    let mut service = shop.service(module).started().await;
    shop.configure(json!({"modules": {module: {"mode": "remote", "url": service.url()}}}));
    for source in ["file", "environment"] {
        if source == "environment" {
            shop.stop().await;
            shop.configure(json!({"modules": null}));
            let name = |key| format!("BANYAN__MODULES__{}__{key}", module.to_uppercase());
            shop.env = vec![(name("MODE"), "remote".to_owned()), (name("URL"), service.url().to_owned())];
        }
        shop.start().await;
        shop.shelve(source, 255, 5).await;
        let order = shop.order(&[(source, 1)], "tok_ok").await.expect(201);
        shop.order_becomes(&order, "confirmed").await;
        // Only an event tells orders that the parcel has left.
        shop.dispatch(&order, "ship").await.expect(200);
        shop.order_becomes(&order, "shipped").await;
        assert_eq!(shop.get(path).await.header("banyan-route"), "remote", "set in the {source}");
        assert_eq!(service.get(path).await.header("banyan-route"), "local");
    }
    assert_eq!(shop.balance(&[]).await["shipped"], 2);

    service.kill();
    // A connection that was open may first break off, which is a 502.
    eventually("it is unavailable", async || shop.get(path).await.status == 503).await;
    service.start().await;
    shop.get(path).await.expect(200);
}

#[tokio::test]
async fn catalog() {
    runs_remotely("catalog", "/v1/catalog/products").await;
}

#[tokio::test]
async fn warehouse() {
    runs_remotely("warehouse", "/v1/warehouse/stock").await;
}

#[tokio::test]
async fn payments() {
    runs_remotely("payments", "/v1/payments").await;
}

#[tokio::test]
async fn orders() {
    runs_remotely("orders", "/v1/orders").await;
}
