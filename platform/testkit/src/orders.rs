//! What a test does with an order that it has placed.

use serde_json::{Value, json};

use crate::{Call, Client, Reply, stock_path};

pub fn id_of(order: &Value) -> &str {
    order["id"].as_str().unwrap()
}

impl Client {
    /// Cancels an order, and waits for it to rest.
    pub fn cancel(&self, order: &Value) -> Call {
        self.post(&format!("/v1/orders/{}/cancel", id_of(order)), json!({})).header("prefer", "wait=60")
    }

    /// Tells the warehouse to `ship` or `deliver` an order's parcel.
    pub fn dispatch(&self, order: &Value, action: &str) -> Call {
        self.post(&format!("/v1/warehouse/shipments/{}/{action}", id_of(order)), json!({}))
    }

    /// What has happened to an order, as words between spaces.
    pub async fn history(&self, order: &Value) -> String {
        let entries = self.get(&format!("/v1/orders/{}/history", id_of(order))).await.expect(200)["items"].take();
        entries.as_array().unwrap().iter().map(|entry| entry["what"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    }

    /// What is on hand, and how much of it is reserved.
    pub async fn on_hand_and_reserved(&self, sku: &str) -> (i64, i64) {
        let stock = self.get(&stock_path(sku)).await.expect(200);
        (stock["on_hand"].as_i64().unwrap(), stock["reserved"].as_i64().unwrap())
    }
}

/// Sends the calls at the same time.
pub async fn at_once(calls: impl IntoIterator<Item = Call>) -> Vec<Reply> {
    futures_util::future::join_all(calls.into_iter().map(Call::into_future)).await
}
