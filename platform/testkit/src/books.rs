//! Holds orders, money, stock and shipments against each other, through the public API alone.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use crate::{Client, eventually};

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn number(value: &Value) -> i64 {
    value.as_i64().unwrap()
}

impl Client {
    /// Waits for every order to rest, checks the books, and counts the orders by status.
    /// `promised` are ids that callers were given, none of which may be lost.
    pub async fn balance(&self, promised: &[String]) -> BTreeMap<String, usize> {
        for status in ["pending", "requires_action", "cancelling"] {
            let none = async || {
                self.get(&format!("/v1/orders?status={status}&limit=1")).await.json()["items"]
                    == Value::Array(Vec::new())
            };
            eventually(&format!("no order is {status}"), none).await;
        }
        let (payments, shipments) = (self.all("/v1/payments").await, self.all("/v1/warehouse/shipments").await);
        let kept = |payment: &Value| number(&payment["captured"]["amount"]) - number(&payment["refunded"]["amount"]);
        let mut taken: HashMap<_, _> =
            payments.iter().map(|payment| (text(&payment["order_id"]), kept(payment))).collect();
        let live = shipments.iter().filter(|shipment| shipment["status"] != "cancelled");
        let mut shipments: HashMap<_, _> =
            live.map(|shipment| (text(&shipment["order_id"]), &shipment["status"])).collect();

        let (mut held, mut statuses, mut listed) = (HashMap::new(), BTreeMap::new(), HashSet::new());
        let check = |order: Value| {
            let (id, status) = (text(&order["id"]), text(&order["status"]));
            assert!(listed.insert(id.to_owned()), "{id} is listed twice");
            let is_sold = matches!(status, "confirmed" | "shipped" | "delivered");
            let due =
                if is_sold { number(&order["total"]["amount"]) - number(&order["refunded"]["amount"]) } else { 0 };
            assert_eq!(taken.remove(id).unwrap_or(0), due, "the money of {status} order {id}");
            let shipment = shipments.remove(id);
            assert_eq!(shipment.is_some(), is_sold, "the shipment of {status} order {id}");
            if shipment.is_some_and(|status| status == "pending") {
                for line in order["lines"].as_array().unwrap() {
                    *held.entry(text(&line["sku"]).to_owned()).or_insert(0) += number(&line["quantity"]);
                }
            }
            *statuses.entry(status.to_owned()).or_insert(0) += 1;
        };
        self.each("/v1/orders", check).await;
        assert!(
            taken.values().all(|kept| *kept == 0) && shipments.is_empty(),
            "money or a shipment belongs to no order"
        );
        assert_eq!(promised.iter().find(|id| !listed.contains(*id)), None, "an acknowledged order is lost");
        for stock in self.all("/v1/warehouse/stock").await {
            assert_eq!(number(&stock["reserved"]), held.remove(text(&stock["sku"])).unwrap_or(0), "{stock}");
            assert!(number(&stock["available"]) >= 0, "oversold: {stock}");
        }
        statuses
    }
}
