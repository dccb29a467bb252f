//! `banyan demo`

use std::process::ExitCode;

use anyhow::ensure;
use banyan_types::Money;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::net::TcpStream;

use super::client::{Client, url_of};
use crate::config::Source;
use crate::server::Server;
use crate::state::{IfMissing, State};

/// SKU, title, category and price in pence.
const CATALOGUE: [(&str, &str, &str, i64); 4] = [
    ("DEMO-MUG", "Enamel mug", "Kitchen", 850),
    ("DEMO-TEAPOT", "Cast-iron teapot", "Kitchen", 3400),
    ("DEMO-TROWEL", "Copper trowel", "Garden", 2250),
    ("DEMO-SEEDS", "Fig seeds", "Garden", 299),
];

/// Uses the server that is running, or else runs one for as long as it takes.
pub(crate) async fn run(source: Source) -> anyhow::Result<ExitCode> {
    let config = source.load()?;
    let server = match TcpStream::connect(config.server.listen).await {
        Ok(_) => None,
        Err(_) => Some(Server::start(config.clone(), &config.routing()?, IfMissing::Create).await?),
    };
    let address = server.as_ref().map_or(config.server.listen, |server| server.address);
    let admin_key = State { config: &config, if_missing: IfMissing::Fail }.admin_key()?;
    let shown = show(&Client::new(&url_of(address), admin_key)?).await;
    if let Some(server) = server {
        server.stop().await;
    }
    shown.map(|()| ExitCode::SUCCESS)
}

async fn show(shop: &Client) -> anyhow::Result<()> {
    for (sku, title, category, pence) in CATALOGUE {
        let prices = [json!({"amount": pence, "currency": "GBP"})];
        let product = json!({"title": title, "brand": "Banyan", "category": category, "prices": prices});
        shop.send::<Value>(shop.request(Method::PUT, &format!("/v1/catalog/products/{sku}")).json(&product)).await?;
        let delivery = once(shop, &format!("/v1/warehouse/stock/{sku}/adjustments"), &json!({"delta": 100}));
        shop.send::<Value>(delivery).await?;
    }
    println!("Loaded {} products, and put 100 of each in stock.", CATALOGUE.len());
    order(shop, "An order with a good card", "tok_ok", "confirmed").await?;
    order(shop, "An order with a declined card, whose stock is given back", "tok_declined", "rejected").await
}

async fn order(shop: &Client, heading: &str, token: &str, expected: &str) -> anyhow::Result<()> {
    let request = json!({
        "customer_id": "demo", "currency": "GBP", "payment_token": token,
        "lines": [{"sku": "DEMO-MUG", "quantity": 2}, {"sku": "DEMO-TEAPOT", "quantity": 1}],
        "shipping_address": {"name": "Demo", "line1": "1 High St", "city": "Leeds", "country": "GB"},
    });
    let order: Value = shop.send(once(shop, "/v1/orders", &request).header("Prefer", "wait=10")).await?;
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let (id, status) = (text(&order["id"]), text(&order["status"]));
    let total: Money = serde_json::from_value(order["total"].clone())?;
    println!("\n{heading}: {total}\n  /v1/orders/{id}");

    let history: Value = shop.get(&format!("/v1/orders/{id}/history")).await?;
    let steps: Vec<_> = history["items"].as_array().into_iter().flatten().map(|entry| text(&entry["what"])).collect();
    let mugs: Value = shop.get("/v1/warehouse/stock/DEMO-MUG").await?;
    println!("  {}\n  Mugs: {} reserved, {} available", steps.join(" -> "), mugs["reserved"], mugs["available"]);
    ensure!(status == expected, "the order is {status}, not {expected}; the demo needs the sandbox gateway");
    Ok(())
}

fn once(shop: &Client, path: &str, body: &Value) -> reqwest::RequestBuilder {
    shop.request(Method::POST, path).header("Idempotency-Key", uuid::Uuid::new_v4().to_string()).json(body)
}
