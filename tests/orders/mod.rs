//! What surrounds an order: carts, guests, search, erasure, and the catalog's absence.

mod carts;
mod erasure;
mod fallback;
mod search;
mod years;

use banyan_testkit::Server;
use serde_json::{Value, json};

use crate::server;

/// Runs a test on a monolith, and on a shop whose orders module reaches all the others over HTTP.
pub(crate) async fn in_both_layouts(config: Value, test: impl AsyncFn(&Server)) {
    println!("in one process");
    test(&server().await.with(config.clone()).started().await).await;

    println!("with the other modules remote");
    let shop = server().await.with(config);
    let service = shop.service("catalog,warehouse,payments").started().await;
    let remote = json!({"mode": "remote", "url": service.url()});
    test(&shop.with(json!({"modules": {"catalog": remote, "warehouse": remote, "payments": remote}})).started().await)
        .await;
}

pub(crate) fn with(mut body: Value, more: Value) -> Value {
    body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    body
}

pub(crate) fn pence(money: &Value) -> i64 {
    money["amount"].as_i64().unwrap()
}

/// Places an order, and sees its parcel off.
pub(crate) async fn shipped(shop: &Server, body: Value) -> Value {
    let order = shop.place(body).await.expect(201);
    shop.dispatch(&order, "ship").await.expect(200);
    shop.order_becomes(&order, "shipped").await
}
