//! A module leaves the monolith and comes home, while the shop goes on selling.

mod canary;
mod journey;
mod reload;
mod shadow;
mod walkthroughs;

use axum::Router;
use banyan_testkit::{Client, Server, eventually};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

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

/// A service that a test plays itself. It runs for as long as it is held.
async fn stand_in(router: Router) -> (String, AbortOnDropHandle<std::io::Result<()>>) {
    let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    (url, AbortOnDropHandle::new(tokio::spawn(axum::serve(socket, router).into_future())))
}
