use std::fmt::Write;

use banyan_testkit::{Server, eventually, product_path};
use reqwest::Method;
use serde_json::{Value, json};

use super::import;
use crate::{server, shop};

const EURO: &[&str] = &["--currency", "EUR"];

async fn start(shop: &Server, file: String) -> String {
    let accepted = shop.call(Method::POST, "/v1/integrations/imports?currency=EUR").body(file).await;
    accepted.expect(202);
    accepted.header("location").to_owned()
}

async fn becomes(shop: &Server, import: &str, holds: impl Fn(&Value) -> bool) -> Value {
    eventually("the import gets that far", async || holds(&shop.get(import).await.json())).await;
    shop.get(import).await.expect(200)
}

#[tokio::test]
async fn a_file_changes_what_it_has_once_and_reports_the_rest() {
    let shop = shop().await;
    let file = "\u{feff}SKU;Title;Price;Stock;Brand\r\nA;Mug;12,50;3;Acme\r\nB;Pot;1.234,00;4;\r\n";
    let dry = import(&shop, file, &[EURO, &["--dry-run"]].concat()).await;
    assert!(dry.0 == 0 && dry.1.starts_with("2 created"), "{dry:?}");
    assert!(shop.all("/v1/catalog/products").await.is_empty() && shop.all("/v1/warehouse/stock").await.is_empty());

    assert_eq!(import(&shop, file, EURO).await, (0, "2 created, 0 changed, 0 unchanged, 0 skipped.\n".into()));
    let products = shop.all("/v1/catalog/products").await;
    assert_eq!(products[0]["prices"], json!([{"amount": 1250, "currency": "EUR"}]));
    assert_eq!((&products[0]["brand"], &products[1]["prices"][0]["amount"]), (&json!("Acme"), &json!(123_400)));
    assert_eq!(import(&shop, file, EURO).await, (0, "0 created, 0 changed, 2 unchanged, 0 skipped.\n".into()));

    let (code, report) = import(&shop, "sku,stock\nA,9\nB,many\nC,1\n", &[]).await;
    let expected = "line 3 (B): skipped: stock: `many` is not a number\n\
                    line 4 (C): skipped: not in the catalog (title: a new product needs one)\n\
                    0 created, 1 changed, 0 unchanged, 2 skipped.\n";
    assert_eq!((code, &*report), (1, expected));
    assert_eq!(shop.on_hand_and_reserved("A").await, (9, 0));
    assert_eq!(shop.all("/v1/warehouse/stock").await.len(), 2);

    let (code, why) = import(&shop, b"sku,title\nA,Changed\nB,Caf\xe9\n", &[]).await;
    assert!(code == 2 && why.contains("line 3 is not UTF-8"), "{why}");
    assert_eq!(shop.all("/v1/catalog/products").await, products, "prices, titles and versions are untouched");

    let file = "sku,title,description,currency,price\nN,Mug,Nice,GBP,5\nN,,,EUR,6\n";
    let dry = import(&shop, file, &["--dry-run"]).await;
    assert!(dry.0 == 0 && dry.1.starts_with("1 created, 1 changed, 0 unchanged"), "{dry:?}");
    assert_eq!(import(&shop, file, &[]).await, (0, "1 created, 1 changed, 0 unchanged, 0 skipped.\n".into()));
    assert_eq!(import(&shop, file, &[]).await, (0, "0 created, 0 changed, 2 unchanged, 0 skipped.\n".into()));
    let mug = shop.get(&product_path("N")).await.ok();
    assert_eq!((&mug["description"], &mug["prices"][1]["amount"]), (&json!("Nice"), &json!(600)));
    shop.call(Method::POST, "/v1/integrations/imports").body("sku,stock").anonymous().await.expect(401);
}

#[tokio::test]
async fn another_process_carries_on_after_a_crash_in_mid_import() {
    const ROWS: i64 = 3_500;
    let mut shop = shop().await;
    // The import stalls at the row that is held here, with the batches before it done.
    shop.shelve("S3400", 1, 1).await;
    let mut holder = shop.database().connect().await;
    sqlx::raw_sql("BEGIN; SELECT FROM warehouse.stock FOR UPDATE").execute(&mut holder).await.unwrap();
    let mut file = "sku,title,price,stock\n".to_owned();
    (0..ROWS).for_each(|n| writeln!(file, "S{n},Thing,{n},{}", if n % 1000 == 0 { -1 } else { 2 }).unwrap());
    let import = start(&shop, file).await;
    becomes(&shop, &import, |import| import["done_rows"].as_i64() >= Some(1000)).await;
    let later = start(&shop, "sku,stock\nS3499,7".into()).await;
    shop.kill();
    drop(holder);

    let replica = shop.replica().started().await;
    becomes(&replica, &later, |import| import["status"] == "done").await;
    let done = replica.get(&import).await.expect(200);
    let rows: i64 = ["created", "changed", "unchanged"].map(|it| done["counts"][it].as_i64().unwrap()).iter().sum();
    assert_eq!((&done["status"], rows), (&json!("done"), ROWS));
    let lines: Vec<_> = replica.all(&format!("{import}/report")).await.iter().map(|it| it["line"].clone()).collect();
    assert_eq!(lines, [2, 1002, 2002, 3002], "each note stands once");
    let units = replica.database().number("SELECT sum(on_hand)::bigint FROM warehouse.stock").await;
    assert_eq!(units, (ROWS - 4) * 2 + 5, "the later file wins");
}

#[tokio::test]
async fn an_extracted_importer_waits_out_a_pause_and_can_be_cancelled() {
    let mut shop = server().await;
    let mut service = shop.service("integrations").with(json!({"limits": {"switched_off": ["imports"]}}));
    shop.configure(json!({"modules": {"integrations": {"mode": "remote", "url": service.url()}}}));
    shop.start().await;
    service.start().await;

    let unwanted = start(&shop, "sku,title\nX,Unwanted".into()).await;
    becomes(&shop, &unwanted, |import| import["error"] == "imports is switched off").await;
    assert_eq!(shop.post(&format!("{unwanted}/cancel"), json!({})).await.expect(200)["status"], "cancelled");
    let wanted = start(&shop, "sku,title\nY,Wanted".into()).await;
    becomes(&shop, &wanted, |import| import["error"].is_string()).await;
    service.configure(json!({"limits": {"switched_off": null}}));

    assert_eq!(import(&shop, "sku,price,stock\nY,2.50,6", EURO).await.0, 0);
    assert_eq!(shop.on_hand_and_reserved("Y").await, (6, 0));
    shop.get(&product_path("X")).await.expect(404);
    let export = shop.get("/v1/integrations/exports/products").await;
    assert_eq!(export.header("banyan-route"), "remote");
    assert!(export.text.ends_with("\nY,Wanted,,,,,,,,,true,6,tracked,EUR,2.50\n"), "{}", export.text);
}
