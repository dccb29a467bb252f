//! How long writes are held when a large module moves to another cluster under load.

use std::time::Instant;

use banyan_testkit::{Database, Traffic};
use serde_json::json;

use crate::history::History;
use crate::lab::Lab;
use crate::report::Row;
use crate::shop::Shop;

pub(crate) async fn run(lab: &Lab) -> Vec<Row> {
    let (mut shop, other) = (Shop::open(lab, Shop::USUAL_PRODUCTS).await, Database::in_own_cluster().await);
    shop.server.configure(json!({"databases": {"other": other.url}}));
    History::add(&mut shop, lab.million()).await;
    let (shop, skus) = (shop.server, (0..100).map(|n| format!("S{n}")).collect::<Vec<_>>());
    let stored = shop.database().number("SELECT count(*) FROM orders.orders").await;

    let (traffic, began) = (Traffic::start(&shop, &skus, 8), Instant::now());
    let output = shop.run(&["data", "move", "orders", "--to", "other"]).await;
    let took = began.elapsed().as_secs_f64();
    assert!(output.status.success(), "{output:?}");
    traffic.flows(100).await;
    let outcome = traffic.stop().await;
    assert_eq!(outcome.failures, [""; 0]);
    let placed = outcome.promised.len();
    assert_eq!(other.number("SELECT count(*) FROM orders.orders").await, stored + i64::try_from(placed).unwrap());

    let said = String::from_utf8(output.stdout).unwrap();
    let pause = said.split_once("held for ").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok()).unwrap();
    vec![
        Row::new(format!("Write pause, moving {stored} orders"), pause, "ms")
            .at_most(1000.0)
            .note(format!("the move took {took:.0} s")),
        Row::new("Slowest checkout during that move", outcome.slowest.as_secs_f64() * 1e3, "ms")
            .note(format!("{placed} orders, none failed")),
    ]
}
