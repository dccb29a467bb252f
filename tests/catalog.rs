//! Products, as staff edit them and buyers read them.

use banyan_testkit::{at_once, customer_token, eventually, product_path};
use serde_json::{Value, json};

use crate::shop;

fn mug(pence: i64) -> Value {
    json!({"title": "Mug", "prices": [{"amount": pence, "currency": "GBP"}, {"amount": 900, "currency": "JPY"}]})
}

#[tokio::test]
async fn a_product_that_was_read_can_be_sent_back_and_nothing_changes() {
    let (shop, path) = (shop().await, product_path("Ä/b 1%2F"));
    let mut sent = mug(500);
    sent.as_object_mut().unwrap().extend([
        ("brand".to_owned(), json!("Acme")),
        ("description".to_owned(), json!("")),
        ("variant".to_owned(), json!({"group": "mug", "options": {"colour": "blue"}})),
        ("weight_grams".to_owned(), json!(350)),
    ]);
    shop.put(&path, sent.clone()).await.expect(201);
    let read = shop.get(&path).anonymous().await.expect(200);
    sent.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(&read[field], value, "{field}"));
    assert_eq!((&read["sku"], &read["active"], &read["version"]), (&json!("Ä/b 1%2F"), &json!(true), &json!(1)));
    assert_eq!(shop.put(&path, read.clone()).await.expect(200), read);
    assert_eq!(shop.all("/v1/catalog/products?group=mug").await, [read]);
}

#[tokio::test]
async fn of_edits_against_one_etag_one_wins_and_the_etag_never_comes_back() {
    let (shop, path) = (shop().await, product_path("MUG"));
    shop.put(&path, mug(1)).header("if-match", "*").await.expect(412);
    let etag = shop.put(&path, mug(1)).await.header("etag").to_owned();
    let replies = at_once((2..22).map(|pence| shop.put(&path, mug(pence)).header("if-match", &etag))).await;
    let count = |status| replies.iter().filter(|reply| reply.status == status).count();
    assert_eq!((count(200), count(412)), (1, 19));

    shop.delete(&path).header("if-match", &etag).await.expect(412);
    shop.delete(&path).await.expect(204);
    shop.get(&path).await.expect(404);
    assert_eq!(shop.put(&path, mug(1)).await.expect(201)["version"], 4);
}

#[tokio::test]
async fn only_staff_see_inactive_products_and_nobody_sees_deleted_ones() {
    let shop = shop().await;
    for (sku, active) in [("a", true), ("A", true), ("off", false), ("gone", true)] {
        shop.put(&product_path(sku), json!({"title": sku, "prices": [], "active": active})).await.expect(201);
    }
    shop.delete(&product_path("gone")).await.expect(204);
    let skus = |list: Value| list["items"].as_array().unwrap().iter().map(|it| it["sku"].clone()).collect::<Vec<_>>();
    assert_eq!(skus(shop.get("/v1/catalog/products").await.ok()), ["A", "a", "off"]);
    assert_eq!(skus(shop.get("/v1/catalog/products").anonymous().await.ok()), ["A", "a"]);
    shop.get(&product_path("off")).token(&customer_token("c1")).await.expect(404);
}

#[tokio::test]
async fn the_very_next_order_pays_what_another_replica_has_just_set() {
    let shop = shop().await;
    let (editor, path) = (shop.replica().started().await, product_path("MUG"));
    shop.shelve("MUG", 1, 100).await;
    let order = || shop.order(&[("MUG", 1)], "tok_ok");
    for pence in 2..12 {
        editor.put(&path, mug(pence)).await.expect(200);
        assert_eq!(order().await.expect(201)["total"]["amount"], pence);
    }
    shop.database().sql(r#"UPDATE catalog.products SET prices = '[{"amount": 50, "currency": "GBP"}]'"#).await;
    let quote = json!({"currency": "GBP", "lines": [{"sku": "MUG", "quantity": 1}]});
    let is_seen = async || shop.post("/v1/orders/quotes", quote.clone()).await.ok()["total"]["amount"] == 50;
    eventually("a change that was not published is seen too", is_seen).await;
    editor.delete(&path).await.expect(204);
    order().await.expect(422);
}
