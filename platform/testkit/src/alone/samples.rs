//! Data for the events and answers of neighbours. It is JSON, since the test kit knows no module.

use serde_json::{Value, json};
use uuid::Uuid;

use crate::order_body;

/// A new confirmed order of one line, in GBP.
pub fn sample_order(customer: &str, pence: i64) -> Value {
    let [total, nothing] = [pence, 0].map(|amount| json!({"amount": amount, "currency": "GBP"}));
    json!({
        "id": Uuid::now_v7(), "number": "DD9F4-7XM2B", "status": "confirmed", "customer_id": customer,
        "lines": [{"sku": "A", "title": "Product A", "quantity": 1, "unit_price": total}],
        "subtotal": total, "discount": nothing, "shipping": nothing, "tax": nothing, "total": total, "refunded": nothing,
        "shipping_address": order_body(&[], "")["shipping_address"], "created_at": banyan_platform::now(), "version": 1,
    })
}
