use banyan_testkit::{Client, eventually, product_path, stock_path};
use serde_json::{Value, json};

use super::{PRODUCTS, comes_to_show, gbp, skus, stock};
use crate::shop;

/// Follows the cursor through pages of one item.
async fn one_by_one(shop: &Client, query: &str) -> String {
    let (mut items, mut cursor) = (Vec::new(), json!(""));
    while let Some(after) = cursor.as_str() {
        let mut page = shop.get(&format!("{PRODUCTS}?{query}&limit=1&cursor={after}")).anonymous().await.expect(200);
        items.append(page["items"].as_array_mut().unwrap());
        cursor = page["next_cursor"].take();
    }
    skus(&items).join(" ")
}

fn counted(values: &[(&str, i64)]) -> Value {
    values.iter().map(|(value, count)| json!({"value": value, "count": count, "exact": true})).collect()
}

#[tokio::test]
async fn buyers_filter_search_sort_group_and_count() {
    let shop = shop().await;
    for (size, pence) in [("S", 900), ("M", 700), ("L", 1200)] {
        let variant = json!({"group": "tee", "options": {"size": size}});
        let tee =
            json!({"title": "Tee", "prices": gbp(pence), "brand": "acme", "category": "tops", "variant": variant});
        stock(&shop, size, tee).await;
    }
    let prices = json!([{"amount": 600, "currency": "EUR"}, {"amount": 700, "currency": "GBP"}]);
    stock(&shop, "MUG", json!({"title": "blue mug", "prices": prices, "brand": "acme", "category": "pots"})).await;
    stock(&shop, "OFF", json!({"title": "Inactive", "prices": gbp(1), "active": false})).await;
    stock(&shop, "FREE", json!({"title": "Unpriced", "prices": []})).await;
    shop.shelve("NONE", 1, 0).await;
    let pan =
        json!({"title": "Pan", "prices": gbp(3000), "brand": "zed", "category": "pots", "description": "Blue enamel"});
    stock(&shop, "P/1", pan).await;
    comes_to_show(&shop, "", &["MUG", "P/1", "L", "M", "S"]).await;

    for (query, due) in [
        ("brand=&category=&q=", "MUG P/1 L M S"),
        ("brand=acme&category=pots", "MUG"),
        ("q=blue", "MUG P/1"),
        ("q=mugs", "MUG"),
        ("q=blue+-enamel", "MUG"),
        ("q=%27%29%3A*%26%5C", ""),
        ("currency=EUR", "MUG"),
        ("currency=GBP&sort=price", "M MUG S L P/1"),
        ("currency=GBP&sort=-price", "P/1 L S MUG M"),
        ("currency=GBP&min_price=900&max_price=1200", "L S"),
        ("grouped=true", "MUG P/1 L"),
        ("grouped=true&currency=GBP&sort=price", "M MUG P/1"),
        ("grouped=true&currency=GBP&sort=-price&max_price=1000", "S MUG"),
    ] {
        assert_eq!(one_by_one(&shop, query).await, due, "{query}");
    }
    for (query, field) in [
        ("sort=price", "currency"),
        ("sort=x", "sort"),
        ("q=%00", "q"),
        ("currency=GBP&min_price=2&max_price=1", "min_price"),
    ] {
        assert_eq!(shop.get(&format!("{PRODUCTS}?{query}")).await.expect(422)["field"], field);
    }

    // The first is read from the tallies, and the second is counted.
    for query in ["", "&min_price=0"] {
        let page = shop.get(&format!("{PRODUCTS}?counts=true&currency=GBP&brand=acme&category=pots{query}")).await;
        let due = json!({
            "total": {"count": 1, "exact": true},
            "brands": counted(&[("acme", 1), ("zed", 1)]),
            "categories": counted(&[("tops", 3), ("pots", 1)]),
            "prices": [{"min_price": 500, "max_price": 999, "count": 1, "exact": true}],
        });
        assert_eq!(page.expect(200)["counts"], due);
    }

    let grouped = shop.all(&format!("{PRODUCTS}?grouped=true&category=tops")).await;
    assert_eq!(skus(grouped[0]["variants"].as_array().unwrap()), ["L", "M", "S"]);
    assert_eq!(shop.get(&format!("{PRODUCTS}/P%2F1")).await.expect(200)["description"], "Blue enamel");
    for hidden in ["OFF", "FREE", "NONE"] {
        shop.get(&format!("{PRODUCTS}/{hidden}")).await.expect(404);
    }
    let sizes =
        async || skus(shop.get(&format!("{PRODUCTS}/S")).await.expect(200)["variants"].as_array().unwrap()).concat();
    assert_eq!(sizes().await, "LMS");
    shop.order(&[("M", 1)], "tok_ok").await.expect(201);
    eventually("a sibling's sell-out shows", async || sizes().await == "LS").await;

    // The longest of everything still fits the indexes.
    let noise =
        |length| String::from_iter(std::iter::repeat_with(|| fastrand::char('\u{20000}'..'\u{2A000}')).take(length));
    let (sku, brand) = (noise(255), noise(500));
    let large = json!({"title": noise(1000), "prices": gbp(i64::MAX), "brand": brand, "category": noise(500),
                       "description": noise(100_000), "variant": {"group": noise(255)}});
    stock(&shop, &sku, large).await;
    comes_to_show(&shop, &format!("brand={brand}"), &[&sku]).await;
}

#[tokio::test]
async fn every_replica_forgets_just_the_pages_that_a_change_affects() {
    let shop = shop().await;
    let replica = shop.replica().with(json!({"server": {"workers": false}})).started().await;
    let product = |brand: &str, pence| json!({"title": "T", "prices": gbp(pence), "brand": brand});
    stock(&shop, "A", product("acme", 1)).await;
    stock(&shop, "Z", product("zed", 1)).await;
    let (acme, zed) = (format!("{PRODUCTS}?brand=acme"), format!("{PRODUCTS}?brand=zed"));
    let servers = [&shop, &replica];
    comes_to_show(&shop, "", &["A", "Z"]).await;
    let reprice = async |pence| {
        let mut tag = String::new();
        for server in servers {
            tag = server.get(&acme).await.header("etag").to_owned();
            server.get(&acme).header("if-none-match", &format!("\"x\", W/{tag}")).await.expect(304);
        }
        shop.put(&product_path("A"), product("acme", pence)).await.ok();
        for server in servers {
            let is_new = async || server.get(&acme).header("if-none-match", &tag).await.status == 200;
            eventually("the price shows", is_new).await;
            assert_eq!(server.get(&acme).await.json()["items"][0]["prices"], gbp(pence));
            assert_eq!(server.get(&zed).await.json()["items"][0]["sku"], "Z");
        }
    };
    reprice(2).await;
    // From here on, only a cache can show Z.
    shop.database().sql("DELETE FROM storefront.listings WHERE sku = 'Z'").await;
    reprice(3).await;

    // Stock that moves without running out is not written at all.
    let version = "SELECT version FROM storefront.stock WHERE sku = 'A'";
    let before = shop.database().number(version).await;
    shop.put(&stock_path("A"), json!({"on_hand": 9})).await.ok();
    stock(&shop, "B", product("acme", 1)).await;
    comes_to_show(&replica, "brand=acme", &["A", "B"]).await;
    assert_eq!(shop.database().number(version).await, before);
}
