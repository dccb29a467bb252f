use banyan_testkit::{Server, at_once, customer_token, eventually, id_of, order_body};
use serde_json::json;

use super::{in_both_layouts, shipped, with};
use crate::returns::{ask_back, settle};

/// The tables that hold the text.
async fn holders(shop: &Server, text: &str) -> Vec<String> {
    let tables = "SELECT oid::regclass FROM pg_class WHERE relnamespace::regnamespace::text IN ('orders', 'warehouse')
                  AND relkind IN ('r', 'p') AND NOT relispartition";
    let probe = |table| format!("(SELECT '{table}' FROM {table} row WHERE row::text ILIKE '%{text}%' LIMIT 1)");
    let probes: Vec<_> = shop.database().sql(tables).await.into_iter().map(probe).collect();
    let mut holders = shop.database().sql(&probes.join(" UNION ")).await;
    for module in ["orders", "warehouse"] {
        let log = json!(shop.database().events(module).await).to_string().to_lowercase();
        holders.extend(log.contains(&text.to_lowercase()).then(|| format!("{module}.event_log")));
    }
    holders.sort();
    holders.dedup();
    holders
}

#[tokio::test]
async fn an_erased_customer_is_in_no_table_or_event_and_the_books_are_whole() {
    in_both_layouts(json!({}), async |shop| {
        shop.shelve("A", 100, 50).await;
        let body = |name: &str| {
            let address = json!({"name": name, "line1": name, "city": name, "phone": name, "country": "GB"});
            let buyer =
                json!({"customer_id": &name[..2], "email": format!("{name}@example.com"), "shipping_address": address});
            with(order_body(&[("A", 2)], "tok_ok"), buyer)
        };
        let keyed = || shop.place(body("Zelda")).header("idempotency-key", "k");
        let placed = at_once([keyed(), shop.place(body("Yorick"))]).await;
        let sent = shipped(shop, body("Zelda")).await;
        let request = json!({"lines": [{"line": 0, "quantity": 1}], "reason": "Too big for Zelda"});
        settle(shop, &ask_back(shop, &sent, request).await.expect(201), json!({})).await;
        shop.post("/v1/orders/carts", json!({"currency": "GBP"})).token(&customer_token("Ze")).await.expect(201);
        let before = holders(shop, "Zelda").await;
        assert_eq!(before, ["orders.event_log", "orders.orders", "orders.returns", "warehouse.shipments"]);

        let erase = || shop.post("/v1/orders/erasures", json!({"customer_id": "Ze"}));
        erase().await.expect(409);
        shop.cancel(&placed[0].json()).await.expect(200);
        let accepted = erase().await;
        accepted.expect(202);
        eventually("it is done", async || shop.get(accepted.header("location")).await.ok()["done"] == true).await;

        assert_eq!(holders(shop, "Zelda").await, [""; 0]);
        assert_eq!(holders(shop, "Yorick").await, ["orders.event_log", "orders.orders", "warehouse.shipments"]);
        assert_eq!(holders(shop, "customer.erased").await, ["orders.event_log"]);
        for list in ["/v1/orders?customer_id=Ze", "/v1/orders/carts?customer_id=Ze"] {
            assert!(shop.all(list).await.is_empty());
        }
        keyed().await.expect(422);
        let after = shop.get(&format!("/v1/orders/{}", id_of(&sent))).await.expect(200);
        assert_eq!((&after["total"], &after["lines"]), (&sent["total"], &sent["lines"]));
        assert!(shop.history(&after).await.ends_with("return_refunded erased"));
        assert_eq!(shop.balance(&[]).await.values().sum::<usize>(), 3);
    })
    .await;
}
