use std::collections::HashMap;

use banyan_testkit::{Server, order_body, product_path, stock_path};
use serde_json::json;

use super::import;
use crate::shop;

/// The file, and its rows, in which no cell is a formula.
async fn export(shop: &Server, what: &str) -> (Vec<u8>, Vec<HashMap<String, String>>) {
    assert!(shop.run(&["export", what, "--output", "export.csv"]).await.status.success());
    let file = std::fs::read(shop.folder().join("export.csv")).unwrap();
    let rows: Vec<HashMap<_, String>> = csv::Reader::from_reader(&*file).deserialize().map(Result::unwrap).collect();
    let mut cells = rows.iter().flat_map(HashMap::values).flat_map(|cell| cell.split([';', '\t', '\n']));
    assert!(cells.all(|cell| !cell.starts_with(['=', '+', '-', '@'])), "whatever the list separator is");
    (file, rows)
}

#[tokio::test]
async fn exports_are_safe_to_open_and_products_come_back_unchanged() {
    let (shop, copy) = tokio::join!(shop(), shop());
    let odd = ["=1+1", "'quoted", "007", " padded ", "-5", "a,b;\"c\"\r\nd", "1.5E+10", "=\"x\"", "sku", "Ä;=1\n- x"];
    for (n, text) in odd.into_iter().enumerate() {
        let mut prices =
            [("GBP", 123_400), ("JPY", 1500), ("KWD", 18_600)].map(|(code, n)| json!({"amount": n, "currency": code}));
        prices.rotate_left(n % 3);
        let product = json!({
            "title": text, "description": text, "brand": text, "prices": prices[n % 4..], "active": n % 2 == 0,
            "variant": {"group": text, "options": {text: text}}, "weight_grams": 1000 * n,
        });
        shop.put(&product_path(text), product).await.ok();
        if n % 3 == 0 {
            shop.put(&stock_path(text), json!({"on_hand": 1000 * n})).await.ok();
        }
    }
    // More than a page of each, and stock that has no product.
    let many: String = (0..600).map(|n| format!("P{n},Plain,1,{n}\n")).collect();
    assert_eq!(import(&shop, format!("sku,title,price_gbp,stock\n{many}"), &[]).await.0, 0);
    shop.put(&stock_path("Orphan"), json!({"on_hand": 1})).await.ok();

    let (file, _) = export(&shop, "products").await;
    assert_eq!(import(&shop, &file, &[]).await, (0, "0 created, 0 changed, 610 unchanged, 0 skipped.\n".into()));
    assert_eq!(import(&copy, &file, &[]).await.0, 0);
    assert_eq!(copy.all("/v1/catalog/products").await, shop.all("/v1/catalog/products").await);
    let mut stock = shop.all("/v1/warehouse/stock").await;
    stock.retain(|stock| stock["sku"] != "Orphan");
    assert_eq!(copy.all("/v1/warehouse/stock").await, stock);

    let mut order = order_body(&[("P5", 2), ("P6", 1)], "tok_ok");
    order["shipping_address"]["name"] = json!("=A1;=1+1;");
    shop.place(order).await.expect(201);
    let (_, rows) = export(&shop, "orders").await;
    let cells: Vec<_> = rows.iter().map(|row| ["name", "sku", "quantity", "total"].map(|name| &*row[name])).collect();
    assert_eq!(cells, [["'=A1;'=1+1;", "P5", "2", "3.00"], ["'=A1;'=1+1;", "P6", "1", ""]]);
}
