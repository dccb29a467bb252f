use banyan_testkit::{Server, eventually, id_of, order_body};
use serde_json::{Value, json};

use super::with;
use crate::shop;

async fn found(shop: &Server, query: &str) -> Vec<Value> {
    shop.all(&format!("/v1/orders?{query}")).await
}

#[tokio::test]
async fn staff_find_orders_by_any_mix_of_filters() {
    let shop = shop().await;
    let mut orders = Vec::new();
    for (customer, email, sku, token) in [
        ("ann", Some("Ann@example.com"), "A", "tok_ok"),
        ("bob", None, "A\"B", "tok_ok"),
        ("ann", Some("ann@example.com"), "A\"B", "tok_declined"),
        ("cy", Some("cy@example.com"), "A", "tok_ok"),
    ] {
        shop.shelve(sku, 100, 50).await;
        let body = with(order_body(&[(sku, 1), (sku, 1)], token), json!({"customer_id": customer, "email": email}));
        orders.push(shop.place(body).await.expect(201));
    }
    let text = |index: usize, field: &str| orders[index][field].as_str().unwrap();
    let heard = text(1, "number").to_lowercase().replace('0', "o").replace('-', "");
    for (query, expected) in [
        ("customer_id=ann".to_owned(), &[2, 0][..]),
        ("email=ANN@example.com".to_owned(), &[2, 0]),
        ("sku=A".to_owned(), &[3, 0]),
        ("sku=A%22B&status=confirmed".to_owned(), &[1]),
        ("customer_id=ann&sku=A".to_owned(), &[0]),
        ("email=ann@example.com&customer_id=cy".to_owned(), &[]),
        (format!("number={heard}"), &[1]),
        (format!("from={}", text(2, "created_at")), &[3, 2]),
        (format!("status=confirmed&from={}", text(1, "created_at")), &[3, 1]),
        ("to=2001-01-01T00:00:00Z".to_owned(), &[]),
    ] {
        let expected: Vec<_> = expected.iter().map(|index| orders[*index].clone()).collect();
        assert_eq!(found(&shop, &query).await, expected, "{query}");
    }
    assert_eq!(shop.get("/v1/orders?number=12").await.expect(422)["field"], "number");
}

#[tokio::test]
async fn a_search_by_sku_runs_from_the_newest_orders_on_into_the_index() {
    let mut shop = shop().await;
    shop.shelve("A", 100, 50).await;
    shop.shelve("B", 100, 50).await;
    let newest = shop.order(&[("A", 1), ("A", 1)], "tok_ok").await.expect(201);
    let other = shop.order(&[("B", 1)], "tok_ok").await.expect(201);
    shop.kill();
    // One order a second from the start of 2026, every tenth of them for A.
    let (a, b) = (id_of(&newest), id_of(&other));
    let history = format!(
        "CREATE TEMPORARY TABLE old AS SELECT (CASE WHEN n % 10 = 0 THEN '{a}' ELSE '{b}' END)::uuid AS id,
             (lpad(to_hex((1767225600 + n::bigint) * 1000), 12, '0') || '70008000000000000001')::uuid AS copy
         FROM generate_series(0, 5999) n;
         INSERT INTO orders.orders SELECT copy, copy, created_at, total, currency, customer_id, email, shipping_address, lines
         FROM old JOIN orders.orders USING (id);
         INSERT INTO orders.order_states (id, version, status, filed_under, history)
         SELECT copy, version, status, filed_under, history FROM old JOIN orders.order_states USING (id)"
    );
    shop.database().sql(&history).await;
    shop.start().await;
    let indexed = "SELECT coalesce(sum(length(order_ids)) / 16, 0) FROM orders.sku_index";
    eventually("they are indexed", async || shop.database().number(indexed).await >= 6000).await;

    let all = found(&shop, "sku=A").await;
    assert_eq!((all.len(), &all[0]), (601, &newest));
    assert!(all.is_sorted_by(|newer, older| id_of(newer) > id_of(older)));
    assert_eq!(found(&shop, "sku=A&from=2026-01-01T01:23:00Z&to=2026-01-01T01:24:00Z").await.len(), 6);
    assert_eq!(found(&shop, &format!("number={}", all[300]["number"].as_str().unwrap())).await, all[300..=300]);
}

#[tokio::test]
async fn a_page_of_very_large_orders_or_products_ends_early_and_the_next_goes_on() {
    let shop = shop().await;
    let product = json!({"title": "T".repeat(1000), "description": "d".repeat(1_000_000), "prices": [{"amount": 1, "currency": "GBP"}]});
    for n in 0..10 {
        shop.put(&banyan_testkit::product_path(&n.to_string()), product.clone()).await.ok();
    }
    for _ in 0..3 {
        shop.order(&[("0", 1); 4_000], "tok_ok").await.expect(201);
    }
    for (list, on_first_page, in_all) in [("/v1/orders", 2, 3), ("/v1/catalog/products", 5, 10)] {
        assert_eq!(shop.get(list).await.ok()["items"].as_array().unwrap().len(), on_first_page);
        assert_eq!(shop.all(list).await.len(), in_all);
    }
    let audit = String::from_utf8(shop.run(&["audit"]).await.stdout).unwrap();
    assert!(audit.contains("Orders read: 3,"), "{audit}");
}

#[tokio::test]
async fn an_order_that_has_never_been_saved_is_found_as_pending_and_is_confirmed_in_place() {
    let shop = crate::shop().await;
    shop.shelve("A", 100, 50).await;
    let mut blocker = shop.database().connect().await;
    sqlx::raw_sql("BEGIN; SELECT FROM warehouse.stock FOR UPDATE").execute(&mut blocker).await.unwrap();
    let order = shop.order(&[("A", 1)], "tok_ok").without("prefer").await.expect(201);
    assert_eq!(
        (found(&shop, "status=pending").await, found(&shop, "status=confirmed").await),
        (vec![order.clone()], vec![])
    );

    drop(blocker);
    let order = shop.order_becomes(&order, "confirmed").await;
    assert_eq!((found(&shop, "status=pending").await, found(&shop, "status=confirmed").await), (vec![], vec![order]));
    shop.order(&[("A", 1)], "tok_ok").await.expect(201);
    let in_place = "SELECT n_tup_hot_upd FROM pg_stat_user_tables WHERE relname = 'order_states'";
    eventually("a confirmation writes no index entry", async || shop.database().number(in_place).await > 0).await;
    let placements = "SELECT count(*) FROM orders.placements";
    eventually("finished batches are forgotten", async || shop.database().number(placements).await == 0).await;
}
