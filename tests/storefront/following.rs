use std::collections::{BTreeMap, BTreeSet};

use banyan_testkit::{Client, eventually, product_path, stock_path};
use fastrand::Rng;
use serde_json::{Value, json};

use super::{PRODUCTS, comes_to_show, gbp, rebuild, settles};
use crate::{server, shop};

/// What is shown and how much of it, by the storefront and by its sources.
async fn equals_its_sources(shop: &Client) -> bool {
    let stock = shop.all("/v1/warehouse/stock").await;
    let stock: BTreeMap<_, _> = stock.iter().map(|it| (it["sku"].to_string(), it)).collect();
    let mut due = shop.all("/v1/catalog/products").await;
    due.retain(|product| {
        let stock = stock.get(&product["sku"].to_string());
        let orderable = stock.is_some_and(|it| it["available"].as_i64() > Some(0) || it["policy"] != "tracked");
        orderable && product["active"] == true && product["prices"] != json!([])
    });
    let view = |items: &[Value]| -> BTreeMap<_, _> {
        items.iter().map(|it| (it["sku"].to_string(), json!([it["title"], it["prices"], it["brand"]]))).collect()
    };
    for brand in ["", "a", "b"] {
        let due: Vec<_> = due.iter().filter(|it| brand.is_empty() || it["brand"] == brand).cloned().collect();
        let path = format!("{PRODUCTS}?brand={brand}&counts=true");
        let total = shop.get(&path).await.expect(200)["counts"]["total"]["count"].take();
        if view(&shop.all(&path).await) != view(&due) || total != due.len() {
            return false;
        }
    }
    leads_each_group_with_its_first_variant(shop).await
}

async fn leads_each_group_with_its_first_variant(shop: &Client) -> bool {
    for filter in ["sort=price", "sort=-price", "sort=price&min_price=30", "sort=-price&max_price=70&brand=a"] {
        let path = format!("{PRODUCTS}?currency=GBP&{filter}");
        let (mut due, mut seen) = (shop.all(&path).await, BTreeSet::new());
        due.retain(|it| it["variant"]["group"].as_str().is_none_or(|group| seen.insert(group.to_owned())));
        let grouped = shop.all(&format!("{path}&grouped=true")).await;
        if !grouped.iter().map(|it| &it["sku"]).eq(due.iter().map(|it| &it["sku"])) {
            return false;
        }
    }
    true
}

async fn change_something(shop: &Client, dice: &mut Rng) {
    let sku = format!("S{}", dice.u8(..10));
    match dice.u8(..12) {
        0..4 => {
            let prices = if dice.u8(..8) == 0 { json!([]) } else { gbp(dice.i64(1..100)) };
            let (title, brand) = (dice.alphabetic(), dice.choice([None, Some("a"), Some("b")]));
            let variant = (dice.u8(..4) > 0).then(|| json!({"group": format!("G{}", dice.u8(..2)), "options": {}}));
            let active = dice.u8(..6) > 0;
            let product =
                json!({"title": title, "prices": prices, "brand": brand, "variant": variant, "active": active});
            shop.put(&product_path(&sku), product).await.ok();
        }
        4 => _ = shop.delete(&product_path(&sku)).await.ok(),
        // Either may be refused, for what is reserved or not for sale.
        5..8 => _ = shop.put(&stock_path(&sku), json!({"on_hand": dice.u8(..4)})).await,
        8 => _ = shop.order(&[(&sku, 1)], if dice.bool() { "tok_ok" } else { "tok_declined" }).await,
        9 => _ = shop.get(&format!("{PRODUCTS}?brand=a&counts=true&limit=500")).await.expect(200),
        _ => rebuild(shop, if dice.bool() { "products" } else { "stock" }).await,
    }
}

#[tokio::test]
async fn it_equals_its_sources_after_any_run_of_changes_and_rebuilds() {
    let shop = shop().await;
    let mut replica = shop.replica().started().await;
    for seed in 0..3 {
        println!("seed {seed}");
        let run = async |server: &Client, seed| {
            let mut dice = Rng::with_seed(seed);
            for _ in 0..50 {
                change_something(server, &mut dice).await;
            }
        };
        tokio::join!(run(&shop, seed), run(&replica, seed + 100));
        if seed == 1 {
            replica.kill();
            replica.start().await;
        }
        settles(&shop).await;
        for server in [&shop, &replica] {
            eventually("the storefront equals its sources", async || equals_its_sources(server).await).await;
        }
    }
    assert!(!shop.all(PRODUCTS).await.is_empty(), "the run left nothing to compare");
}

#[tokio::test]
async fn a_gap_in_a_log_is_mended_from_the_owner_even_if_versions_went_back() {
    let mut shop = shop().await;
    for pence in [1, 2, 3] {
        shop.shelve("KEPT", pence, 1).await;
    }
    shop.shelve("LOST", 1, 1).await;
    comes_to_show(&shop, "", &["KEPT", "LOST"]).await;
    shop.stop().await;
    // As after a restore, with more products than one page of a fill, of which no event tells.
    let restore = r#"
        DELETE FROM catalog.event_log; UPDATE catalog.event_head SET position = 0;
        DELETE FROM warehouse.event_log; UPDATE warehouse.event_head SET position = position + 5;
        DELETE FROM catalog.products WHERE sku = 'LOST';
        UPDATE catalog.products SET version = 1, title = 'Old';
        INSERT INTO catalog.products (sku, version, active, deleted, title, prices)
            SELECT 'N' || n, 1, true, false, 'New', '[{"amount": 1, "currency": "GBP"}]' FROM generate_series(1, 1100) AS n;
        INSERT INTO warehouse.stock (sku, on_hand, reserved, version) SELECT 'N' || n, 1, 0, 1 FROM generate_series(1, 1100) AS n;
        INSERT INTO storefront.products (sku, version, language) SELECT 'A' || n, 1, 'english' FROM generate_series(1, 1100) AS n"#;
    shop.database().sql(restore).await;
    shop.start().await;
    settles(&shop).await;
    eventually("the storefront equals its sources", async || equals_its_sources(&shop).await).await;
    assert_eq!(shop.database().number("SELECT count(*) FROM storefront.products").await, 1101);
    let total =
        async |query| shop.get(&format!("{PRODUCTS}?counts=true&{query}")).await.json()["counts"]["total"].take();
    assert_eq!(total("").await, json!({"count": 1101, "exact": true}));
    assert_eq!(total("q=new").await, json!({"count": 1000, "exact": false}));

    shop.shelve("KEPT", 7, 1).await;
    comes_to_show(&shop, "currency=GBP&min_price=7", &["KEPT"]).await;
}

#[tokio::test]
async fn as_a_service_it_outlives_the_catalog_and_the_warehouse() {
    let mut monolith = server().await;
    let mut service = monolith.service("storefront");
    monolith.configure(json!({"modules": {"storefront": {"mode": "remote", "url": service.url()}}}));
    monolith.start().await;
    monolith.shelve("EARLY", 1, 1).await;
    service.start().await;
    monolith.shelve("LATE", 1, 1).await;
    comes_to_show(&service, "", &["EARLY", "LATE"]).await;
    let sitemap = monolith.get("/sitemap.xml").await;
    assert_eq!(sitemap.header("banyan-route"), "remote");
    assert!(sitemap.text.contains(&format!("<loc>{}{PRODUCTS}/LATE</loc>", monolith.url())), "{}", sitemap.text);

    monolith.kill();
    rebuild(&service, "products").await;
    comes_to_show(&service, "q=late", &["LATE"]).await;
    service.get(&format!("{PRODUCTS}/EARLY")).await.expect(200);
    service.get("/readyz").await.expect(200);

    monolith.start().await;
    monolith.order(&[("EARLY", 1)], "tok_ok").await.expect(201);
    comes_to_show(&monolith, "", &["LATE"]).await;
}
