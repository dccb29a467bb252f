//! Bad input gets a problem document that names the field, and nothing is stored.

use banyan_testkit::{Reply, order_body, product_path, stock_path};
use serde_json::{Value, json};

use crate::shop;

#[track_caller]
fn assert_problem(reply: &Reply, status: u16, field: Option<&str>) {
    let problem = reply.expect(status);
    assert_eq!(reply.header("content-type"), "application/problem+json");
    assert_eq!((&problem["status"], problem["field"].as_str()), (&json!(status), field), "{problem}");
}

#[tokio::test]
async fn a_bad_order_names_its_field_and_takes_neither_key_nor_stock() {
    let shop = shop().await;
    shop.shelve("A", 255, 5).await;
    shop.shelve("DEAR", 1 << 52, 5).await;
    let good = || order_body(&[("A", 1), ("A", 1)], "tok_ok");
    for (pointer, value, field) in [
        ("/lines", json!([]), "lines"),
        ("/lines", json!(vec![json!({"sku": "A", "quantity": 1}); 10_001]), "lines"),
        ("/lines/1/sku", json!("a"), "lines[1].sku"),
        ("/lines/1/sku", json!("A\u{0}"), "lines[1].sku"),
        ("/lines/1/sku", json!("A".repeat(256)), "lines[1].sku"),
        ("/lines/1/quantity", json!(0), "lines[1].quantity"),
        ("/lines/1/quantity", json!(-1), "lines[1].quantity"),
        ("/lines/1/quantity", json!(1.5), "lines[1].quantity"),
        ("/lines/1/quantity", json!(u64::MAX), "lines[1].quantity"),
        ("/lines/1", json!({"sku": "DEAR", "quantity": 1_000_000}), "lines[1].quantity"),
        ("/currency", json!("pounds"), "currency"),
        ("/currency", json!("EUR"), "lines[0].sku"),
        ("/customer_id", Value::Null, "customer_id"),
        ("/payment_token", Value::Null, "payment_token"),
        ("/shipping_address/country", json!("Britain"), "shipping_address.country"),
        ("/shipping_address/name", json!("\u{0}"), "shipping_address.name"),
    ] {
        let mut body = good();
        *body.pointer_mut(pointer).unwrap() = value;
        assert_problem(&shop.place(body).header("idempotency-key", "k").await, 422, Some(field));
    }
    assert!(shop.balance(&[]).await.is_empty());
    assert_eq!(shop.place(good()).header("idempotency-key", "k").await.expect(201)["status"], "confirmed");
}

#[tokio::test]
async fn bad_products_counts_and_queries_name_their_field() {
    let shop = shop().await;
    let product = |body| shop.put(&product_path("A"), body);
    let count = |on_hand| shop.put(&stock_path("A"), json!({"on_hand": on_hand}));
    for (call, field) in [
        (product(json!({"title": "", "prices": []})), "title"),
        (product(json!({"title": "A", "prices": [], "actve": false})), "actve"),
        (count(json!(-1)), "on_hand"),
        (count(json!("5")), "on_hand"),
        (shop.get("/v1/orders?limit=501"), "limit"),
        (shop.get("/v1/orders?cursor=nonsense"), "cursor"),
        (shop.get("/v1/orders?status=lost"), "status"),
    ] {
        assert_problem(&call.await, 422, Some(field));
    }
    for path in [product_path("A"), stock_path("A"), "/v1/nothing".to_owned(), "/v1/orders/a/b/c".to_owned()] {
        assert_problem(&shop.get(&path).await, 404, None);
    }
}

#[tokio::test]
async fn a_body_must_be_json_of_at_most_8_mib() {
    let shop = shop().await;
    let put = |body: String| shop.put(&stock_path("A"), Value::Null).body(body);
    let padded = |length: usize| " ".repeat(length - 13) + r#"{"on_hand":1}"#;
    assert_problem(&put("{".to_owned()).await, 400, None);
    assert_problem(&put(padded((8 << 20) + 1)).await, 413, None);
    put(padded(8 << 20)).await.expect(201);
}
