use banyan_testkit::{Fault, Interposer, eventually, product_path};
use serde_json::json;

use super::pence;
use crate::server;

#[tokio::test]
async fn checkout_goes_on_from_current_snapshots_while_the_catalog_does_not_answer() {
    let shop = server().await;
    let service = shop.service("catalog").started().await;
    let network = Interposer::before(service.url()).await;
    let shop = shop.with(json!({"modules": {"catalog": {"mode": "remote", "url": network.url()}}})).started().await;
    for sku in ["A", "GONE", "UNSEEN"] {
        shop.shelve(sku, 100, 50).await;
    }
    let quote =
        |sku| shop.post("/v1/orders/quotes", json!({"currency": "GBP", "lines": [{"sku": sku, "quantity": 1}]}));
    // An offer is not kept if news of the catalog came while it was on its way.
    for _ in 0..3 {
        shop.order(&[("A", 1), ("GONE", 1)], "tok_ok").await.expect(201);
    }

    network.spoil("catalog/offers", Fault::DropRequest);
    service.delete(&product_path("GONE")).await.expect(204);
    service.put(&product_path("A"), json!({"title": "A", "prices": [{"amount": 150, "currency": "GBP"}]})).await.ok();
    eventually("the new price is heard of", async || pence(&quote("A").await.expect(200)["total"]) == 150).await;
    let order = shop.order(&[("A", 2)], "tok_ok").await.expect(201);
    assert_eq!((&order["status"], pence(&order["total"])), (&json!("confirmed"), 300));
    for sku in ["GONE", "UNSEEN"] {
        shop.order(&[(sku, 1)], "tok_ok").await.expect(503);
    }
}
