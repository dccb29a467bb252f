use banyan_testkit::{ADMIN_KEY, Server, id_of, product_path};
use serde_json::{Value, json};

use super::browser::Browser;
use crate::server;

const MARKUP: &str = "<img src=x onerror=alert(1)><b>Mug</b>";
const SKU: &str = "MUG/1 #a";
const SECRET: &str = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";
const ENTER: char = '\u{e007}';

#[tokio::test]
async fn an_operator_runs_a_shop_whose_payments_are_remote() {
    let Some(browser) = Browser::start().await else {
        return eprintln!("skipped: the console's pages need chromium and chromedriver");
    };
    let mut shop = server().await;
    let mut payments = shop.service("payments");
    shop.configure(json!({"modules": {"payments": {"mode": "remote", "url": payments.url()}}}));
    // A webhook that always fails, as that process has no such route.
    let hook = json!({"url": format!("{}/hook", payments.url()), "secret": SECRET, "events": ["banyan.orders.order.confirmed"]});
    shop.configure(json!({"integrations": {"webhooks": {"erp": hook}, "allow_networks": ["127.0.0.1/32"]}}));
    shop.start().await;
    payments.start().await;

    browser.open(&format!("{}/console", shop.url())).await;
    browser.types("key", &format!("wrong{ENTER}")).await;
    browser.sees("That is not a staff key").await;
    browser.open(&format!("{}/console/", shop.url())).await;
    browser.types("key", &format!("{ADMIN_KEY}{ENTER}")).await;
    browser.sees(&format!("pid {}", payments.pid())).await;
    browser.sees("orders calls payments").await;
    assert_eq!(browser.eval("document.cookie").await, "");
    browser.click("Extraction").await;
    browser.sees("banyan data move payments").await;

    keeps_products(&browser, &shop).await;
    let [kept, unwanted] = [(); 2].map(|()| shop.order(&[(SKU, 2)], "tok_ok"));
    let (kept, unwanted) = (kept.await.ok(), unwanted.await.ok());
    refuses_another_origin(&browser, &shop, payments.url(), &kept).await;
    sees_orders_through(&browser, &shop, &kept, &unwanted).await;
    imports_a_file(&browser, &shop).await;
    mends_events(&browser, &shop).await;

    // A module that is down takes only its own part of a page.
    payments.kill();
    browser.click("Map").await;
    browser.sees("payments has a problem").await;
    open_order(&browser, &shop, &kept).await;
    browser.finds("//section[@data-key = 'Payment'][contains(., 'Could not load')]").await;
    browser.sees("Stock reserved").await;

    browser.click("Sign out").await;
    browser.sees("Sign in to the console").await;
    let asked = "fetch('/console/api/v1/orders', {headers: {'Banyan-Console': '1'}}).then(reply => reply.status)";
    assert_eq!(browser.eval(asked).await, 401);

    // With no server at all, the page keeps what it knew, and says so.
    browser.types("key", &format!("{ADMIN_KEY}{ENTER}")).await;
    browser.click("Products").await;
    browser.sees("Teapot").await;
    shop.kill();
    browser.sees("Offline").await;
    browser.sees("Teapot").await;
}

async fn keeps_products(browser: &Browser, shop: &Server) {
    browser.click("Products").await;
    browser.sees("The catalog is empty").await;
    // Browsers give IQD no decimals, and ISO 4217 gives it three.
    browser.submits("Add a product", &[("sku", SKU), ("title", MARKUP), ("prices", "8.5 GBP; 2 IQD")]).await;
    browser.submits("Adjust", &[("delta", "10")]).await;
    browser.sees("10 are on hand").await;
    browser.submits("Edit", &[("brand", "Banyan")]).await;
    browser.sees("The product is saved").await;
    let product = shop.get(&product_path(SKU)).await.ok();
    assert_eq!(product["prices"], json!([{"amount": 850, "currency": "GBP"}, {"amount": 2000, "currency": "IQD"}]));
    assert_eq!((&product["title"], &product["brand"]), (&json!(MARKUP), &json!("Banyan")));
    shows_markup_as_text(browser).await;
}

async fn shows_markup_as_text(browser: &Browser) {
    browser.sees(MARKUP).await;
    assert_eq!(browser.eval("document.querySelectorAll('main img, main b').length").await, 0);
}

/// Another port is the same site, so the browser does send the cookie.
async fn refuses_another_origin(browser: &Browser, shop: &Server, other: &str, order: &Value) {
    browser.open(&format!("{other}/healthz")).await;
    let url = format!("{}/console/api/v1/orders/{}/cancel", shop.url(), id_of(order));
    let send = |how| {
        format!(
            "fetch('{url}', {{method: 'POST', credentials: 'include', {how}}}).then(it => it.type, () => 'blocked')"
        )
    };
    assert_eq!(browser.eval(&send("mode: 'no-cors'")).await, "opaque");
    assert_eq!(browser.eval(&send("headers: {'Banyan-Console': '1'}")).await, "blocked");
    assert!(!shop.history(order).await.contains("cancel"));
}

async fn sees_orders_through(browser: &Browser, shop: &Server, kept: &Value, unwanted: &Value) {
    let number = unwanted["number"].as_str().unwrap();
    browser.open(&format!("{}/console#/orders", shop.url())).await;
    browser.types("number", &format!("{number}{ENTER}")).await;
    browser.finds("//tbody[count(tr) = 1]").await;
    shows_markup_as_text(browser).await;
    browser.click(number).await;
    browser.submits("Cancel order", &[]).await;
    browser.sees("payments · compensation").await;
    shop.order_becomes(unwanted, "cancelled").await;

    open_order(browser, shop, kept).await;
    browser.submits("Refund", &[("amount", "99")]).await;
    browser.finds("//dialog[contains(., 'is left to refund')]").await;
    browser.click("Close").await;
    browser.submits("Refund", &[("amount", "1.25")]).await;
    browser.sees("Payment refund").await;
    browser.submits("Ship", &[("tracking", "TRACK-1")]).await;
    browser.sees("TRACK-1").await;
    browser.submits("Start a return", &[("line 0", "1")]).await;
    browser.submits("Approve", &[]).await;
    browser.submits("Receive", &[]).await;
    browser.sees("Return refunded").await;
    assert_eq!(shop.get(&format!("/v1/payments/{}", id_of(kept))).await.ok()["refunded"]["amount"], 125 + 850);
    assert_eq!(shop.on_hand_and_reserved(SKU).await, (9, 0));
}

async fn imports_a_file(browser: &Browser, shop: &Server) {
    let file = shop.folder().join("products.csv");
    std::fs::write(&file, "sku,title,price\nPOT,Teapot,3.400\n").unwrap();
    browser.click("Imports").await;
    let fields = [("file", file.to_str().unwrap()), ("currency", "GBP"), ("decimal_mark", "Comma"), ("sheet", "Pots")];
    browser.submits("Upload a file", &fields).await;
    browser.sees("1 of 1 rows").await;
    assert_eq!(shop.get(&product_path("POT")).await.ok()["prices"][0]["amount"], 340_000);
}

async fn mends_events(browser: &Browser, shop: &Server) {
    shop.database().sql("ALTER TABLE storefront.products ADD CONSTRAINT too_odd CHECK (sku NOT LIKE 'ODD%')").await;
    shop.shelve("ODD1", 100, 1).await;
    shop.shelve("ODD2", 100, 1).await;
    browser.click("Events").await;
    browser.finds("//section[@data-key = 'Parked events']//tbody[count(tr[contains(., 'too_odd')]) = 2]").await;
    shop.database().sql("ALTER TABLE storefront.products DROP CONSTRAINT too_odd").await;
    browser.submits("Discard", &[]).await;
    browser.finds("//section[@data-key = 'Parked events']//tbody[count(tr) = 1]").await;
    browser.submits("Replay", &[]).await;
    browser.sees("Nothing is parked").await;
    assert_eq!(shop.database().sql("SELECT sku FROM storefront.products WHERE sku LIKE 'ODD%'").await, ["ODD2"]);

    browser.finds("//tr[contains(., 'order.confirmed')][contains(., '404')]").await;
    browser.submits("Send again", &[]).await;
    browser.sees("1 will be sent").await;
}

async fn open_order(browser: &Browser, shop: &Server, order: &Value) {
    browser.open(&format!("{}/console#/order?id={}", shop.url(), id_of(order))).await;
    browser.sees(&format!("Order {}", order["number"].as_str().unwrap())).await;
}
