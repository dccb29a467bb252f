use banyan_testkit::{Server, eventually, id_of, order_body};
use serde_json::{Value, json};

use super::{shipped, with};
use crate::server;

const OLD: &str = "016f5e66-e800";

/// Gives orders the ids that they would have had on the first day of 2020, in a partition of that year.
async fn backdate(shop: &Server, orders: &[&Value]) -> Vec<String> {
    let ids: Vec<_> = orders.iter().map(|order| id_of(order)).collect();
    let mut statements = "CREATE TABLE orders.orders_2020 PARTITION OF orders.orders
                              FOR VALUES FROM ('016f5e66e80000000000000000000000') TO ('0176bb3e700000000000000000000000');
                          ALTER TABLE orders.orders_2020 OWNER TO banyan_orders;"
        .to_owned();
    for (table, column) in [
        ("orders.orders", "id"),
        ("orders.order_states", "id"),
        ("orders.idempotency_keys", "order_id"),
        ("warehouse.reservations", "order_id"),
        ("warehouse.shipments", "order_id"),
        ("payments.payments", "order_id"),
    ] {
        statements += &format!(
            "UPDATE {table} SET {column} = overlay({column}::text PLACING '{OLD}' FROM 1)::uuid
             WHERE {column} = ANY('{{{}}}');",
            ids.join(",")
        );
    }
    shop.database().sql(&statements).await;
    ids.iter().map(|id| format!("/v1/orders/{OLD}{}", &id[OLD.len()..])).collect()
}

async fn partitions(shop: &Server) -> Vec<String> {
    let names = "SELECT substring(inhrelid::regclass::text FROM '\\d+') AS year FROM pg_inherits
                 WHERE inhparent = 'orders.orders'::regclass AND inhrelid::regclass::text ~ '\\d' ORDER BY year";
    shop.database().sql(names).await
}

#[tokio::test]
async fn partitions_are_made_ahead_even_after_orders_have_come_without_one() {
    let mut shop = crate::shop().await;
    let year = shop.database().number("SELECT extract(year FROM now() AT TIME ZONE 'UTC')::bigint").await;
    let due = [year, year + 1].map(|year| year.to_string());
    eventually("they are made", async || partitions(&shop).await == due).await;
    shop.database().sql(&format!("DROP TABLE orders.orders_{year}")).await;
    shop.shelve("A", 100, 5).await;
    let early = shop.order(&[("A", 1)], "tok_ok").await.expect(201);

    shop.stop().await;
    shop.start().await;
    eventually("it is made again", async || partitions(&shop).await == due).await;
    let late = shop.order(&[("A", 1)], "tok_ok").await.expect(201);
    let homes = shop.database().sql("SELECT tableoid::regclass FROM orders.orders ORDER BY id").await;
    assert_eq!(homes, ["orders.orders_of_other_years".to_owned(), format!("orders.orders_{year}")]);
    assert_eq!(shop.all("/v1/orders").await, [late, early]);
}

#[tokio::test]
async fn old_finished_orders_are_archived_and_can_still_be_read_audited_and_changed() {
    let mut shop = server().await.with(json!({"orders": {"archive_after_years": 3}})).started().await;
    shop.shelve("A", 100, 50).await;
    let body = |token| with(order_body(&[("A", 1)], token), json!({"customer_id": "Ze"}));
    let keyed = |shop: &Server, key| shop.place(body("tok_declined")).header("idempotency-key", key);
    let (rejected, recent) = (keyed(&shop, "old").await.expect(201), keyed(&shop, "new").await.expect(201));
    let (sent, open) = (shipped(&shop, body("tok_ok")).await, shop.place(body("tok_ok")).await.expect(201));
    shop.stop().await;
    let paths = backdate(&shop, &[&rejected, &sent, &open]).await;
    let archived = async |shop: &Server| shop.database().number("SELECT count(*) FROM orders.archived_orders").await;

    shop.start().await;
    eventually("the finished ones are archived", async || archived(&shop).await == 2).await;
    for (path, before) in paths.iter().zip([&rejected, &sent, &open]) {
        let after = shop.get(path).await.expect(200);
        assert_eq!(with(after, json!({"id": before["id"], "number": before["number"]})), *before);
    }
    assert_eq!(shop.all("/v1/orders?customer_id=Ze").await.len(), 4);
    assert_eq!(shop.balance(&[]).await.values().sum::<usize>(), 4);
    assert_eq!(keyed(&shop, "new").await.ok()["id"], recent["id"]);
    assert_eq!(shop.database().number("SELECT count(*) FROM orders.idempotency_keys").await, 1);

    // The last order of its year finishes, and the year's partition goes.
    let cancelled = shop.post(&format!("{}/cancel", paths[2]), json!({})).header("prefer", "wait=30").await;
    assert_eq!(cancelled.expect(200)["status"], "cancelled");
    assert_eq!(partitions(&shop).await[0], "2020");
    shop.stop().await;
    shop.start().await;
    eventually("the partition is dropped", async || partitions(&shop).await[0] != "2020").await;
    assert_eq!(archived(&shop).await, 3);

    let parcel = json!({"id": paths[1].rsplit('/').next()});
    shop.dispatch(&parcel, "deliver").await.expect(200);
    shop.order_becomes(&parcel, "delivered").await;

    let erasure = shop.post("/v1/orders/erasures", json!({"customer_id": "Ze"})).await;
    eventually("they are erased", async || shop.get(erasure.header("location")).await.ok()["done"] == true).await;
    assert!(shop.all("/v1/orders?customer_id=Ze").await.is_empty());
    assert_ne!(shop.get(&paths[1]).await.expect(200)["shipping_address"], sent["shipping_address"]);
    assert_ne!(keyed(&shop, "old").await.expect(201)["id"], rejected["id"]);
}
