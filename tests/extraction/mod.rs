//! A module leaves the monolith and comes home, while the shop goes on selling.

mod canary;
mod journey;
mod leaving;
mod reload;
mod shadow;
mod walkthroughs;

use banyan_testkit::{Client, Server, eventually};
use serde_json::{Value, json};

async fn status(shop: &Client) -> Value {
    shop.get("/v1/system/status").await.expect(200)
}

async fn status_of(shop: &Client, module: &str) -> Value {
    status(shop).await["modules"].as_array().unwrap().iter().find(|it| it["name"] == module).unwrap().clone()
}

/// Merges `settings` into a module's routing, and waits until the server has taken them up.
async fn route(shop: &mut Server, module: &str, settings: Value) {
    let before = status(shop).await["config"]["applied_at"].take();
    shop.configure(json!({"modules": {module: settings}}));
    eventually("the routing is applied", async || {
        let config = status(shop).await["config"].take();
        assert_eq!(config["refused"], Value::Null);
        config["applied_at"] != before
    })
    .await;
}
