//! `banyan demo`

use std::process::ExitCode;
use std::time::Duration;

use anyhow::ensure;
use banyan_types::Money;
use futures_util::{StreamExt, stream};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::signal::ctrl_c;
use tokio::time::{sleep, timeout};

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

const SHOPPERS_A_SECOND: u32 = 5;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Then browse, order and ship for this long, so that the console has something to show
    #[arg(long, value_name = "SECONDS", num_args = 0..=1, default_missing_value = "300")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=3600))]
    traffic: Option<u32>,
}

/// Uses the server that is running, or else runs one for as long as it takes.
pub(crate) async fn run(source: Source, args: Args) -> anyhow::Result<ExitCode> {
    let config = source.load()?;
    let server = match TcpStream::connect(config.server.listen).await {
        Ok(_) => None,
        Err(_) => Some(Server::start(config.clone(), &config.routing()?, IfMissing::Create).await?),
    };
    let address = server.as_ref().map_or(config.server.listen, |server| server.address);
    let admin_key = State { config: &config, if_missing: IfMissing::Fail }.admin_key()?;
    let (url, is_lasting) = (url_of(address), server.is_none() || args.traffic.is_some());
    let shop = Client::new(&url, admin_key)?;
    let shown = async {
        show(&shop).await?;
        let start = if is_lasting { "Open" } else { "Run `banyan`, and open" };
        println!("\n{start} the console at {url}/console, and sign in with the admin key.");
        match args.traffic {
            Some(seconds) => keep_busy(&shop, seconds).await,
            None => println!("`banyan demo --traffic` keeps the shop busy while you watch."),
        }
        Ok(())
    };
    let shown: anyhow::Result<()> = shown.await;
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
        deliver(shop, sku).await?;
    }
    println!("Loaded {} products, and put 100 of each in stock.", CATALOGUE.len());
    order(shop, "An order with a good card", "tok_ok", "confirmed").await?;
    order(shop, "An order with a declined card, whose stock is given back", "tok_declined", "rejected").await
}

async fn order(shop: &Client, heading: &str, token: &str, expected: &str) -> anyhow::Result<()> {
    let order = place(shop, "demo", &[("DEMO-MUG", 2), ("DEMO-TEAPOT", 1)], token).await?;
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

/// A failure ends one visit and not the traffic, so that an outage can be watched too.
async fn keep_busy(shop: &Client, seconds: u32) {
    println!("Sending {SHOPPERS_A_SECOND} shoppers a second for {seconds} s. Ctrl-C stops them.");
    let (shoppers, time) = (seconds * SHOPPERS_A_SECOND, Duration::from_secs(seconds.into()));
    let arrivals = stream::iter(0..shoppers).then(|_| sleep(Duration::from_secs(1) / SHOPPERS_A_SECOND));
    let visits = arrivals.take_until(timeout(time, ctrl_c())).map(|()| visit(shop)).buffer_unordered(50);
    let visits: Vec<_> = visits.collect().await;
    let failures: Vec<_> = visits.iter().filter_map(|visit| visit.as_ref().err()).collect();
    println!("{} shoppers came, and {} met an error.", visits.len(), failures.len());
    failures.last().iter().for_each(|error| println!("The last was: {error:#}"));
}

/// One in ten cards is declined. Most other orders are shipped, a few are cancelled, and the rest wait.
async fn visit(shop: &Client) -> anyhow::Result<()> {
    let ((sku, _, category, _), quantity) = (CATALOGUE[fastrand::usize(..CATALOGUE.len())], fastrand::u32(1..=3));
    shop.get::<Value>(&format!("/v1/storefront/products?category={category}")).await?;
    shop.get::<Value>(&format!("/v1/catalog/products/{sku}")).await?;
    let stock: Value = shop.get(&format!("/v1/warehouse/stock/{sku}")).await?;
    if stock["available"].as_i64() < Some(20) {
        deliver(shop, sku).await?;
    }
    let token = if fastrand::u8(..10) == 0 { "tok_declined" } else { "tok_ok" };
    let order = place(shop, &format!("demo-{}", fastrand::u8(..50)), &[(sku, quantity)], token).await?;
    let Some(id) = order["id"].as_str().filter(|_| order["status"] == "confirmed") else { return Ok(()) };
    shop.get::<Value>(&format!("/v1/payments/{id}")).await?;
    let next = match fastrand::u8(..10) {
        0 => format!("/v1/orders/{id}/cancel"),
        1..=6 => format!("/v1/warehouse/shipments/{id}/ship"),
        _ => return Ok(()),
    };
    shop.send::<Value>(once(shop, &next, &json!({}))).await.map(drop)
}

async fn deliver(shop: &Client, sku: &str) -> anyhow::Result<Value> {
    shop.send(once(shop, &format!("/v1/warehouse/stock/{sku}/adjustments"), &json!({"delta": 100}))).await
}

async fn place(shop: &Client, customer: &str, lines: &[(&str, u32)], token: &str) -> anyhow::Result<Value> {
    let lines: Vec<_> = lines.iter().map(|(sku, quantity)| json!({"sku": sku, "quantity": quantity})).collect();
    let request = json!({
        "customer_id": customer, "currency": "GBP", "payment_token": token, "lines": lines,
        "shipping_address": {"name": "Demo", "line1": "1 High St", "city": "Leeds", "country": "GB"},
    });
    shop.send(once(shop, "/v1/orders", &request).header("Prefer", "wait=10")).await
}

fn once(shop: &Client, path: &str, body: &Value) -> reqwest::RequestBuilder {
    shop.request(Method::POST, path).header("Idempotency-Key", uuid::Uuid::new_v4().to_string()).json(body)
}
