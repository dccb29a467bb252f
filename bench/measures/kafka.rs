//! How fast the relays carry a backlog to Kafka, against how fast checkouts can publish.
//!
//! The backlog repeats the log entries of real checkouts at their peak. The broker shares the cores.

use std::time::Duration;

use banyan_testkit::{Database, Kafka, Server};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::lab::{Lab, peak_resident};
use crate::load::Pace;
use crate::report::Row;
use crate::shop::{Basket, Shop};

const MODULES: [&str; 3] = ["orders", "warehouse", "payments"];
const PARTITIONS: u16 = 6;
const LONGEST: Duration = Duration::from_secs(600);

pub(super) async fn run(lab: &Lab) -> Vec<Row> {
    let kafka = Kafka::started().await;
    let mut shop = Shop::open(lab, Shop::USUAL_PRODUCTS).await;
    let database = std::sync::Arc::clone(shop.server.database());
    let before = published(&database).await;
    let sales = shop.sell(Basket::USUAL, Pace::Closed(256), lab.duration() / 2).await;
    let peak = sales.rate() * (published(&database).await - before) as f64 / sales.count() as f64;

    // The first backlog makes the topics and warms the broker.
    shop.server.configure(json!({"events": {"kafka": kafka.address(), "partitions": PARTITIONS}}));
    let warm = published(&database).await;
    until_relayed(&shop.server, warm).await;
    shop.server.stop().await;
    for module in MODULES {
        database.sql(&format!("SET search_path TO {module}; {REPEAT_THE_LOG}")).await;
    }
    let all = published(&database).await;

    let began = Instant::now();
    shop.server.start().await;
    until_relayed(&shop.server, all - warm).await;
    let rate = (all - warm) as f64 / began.elapsed().as_secs_f64();
    let mut written = 0;
    for module in MODULES {
        written += kafka.written(&format!("banyan.{module}"), PARTITIONS).await;
    }
    assert_eq!(written, all, "the topics hold each event once");
    vec![
        Row::new(format!("Relaying {} events to Kafka", all - warm), rate, "events/s")
            .note(format!("start-up included; {:.0} MB at most", peak_resident(&shop.server))),
        Row::ratio("That against the events of peak checkout", rate, peak).at_least(2.0),
    ]
}

/// Appends the whole log nine times, so that start-up counts for little, and frees the lease of the relay that was stopped.
const REPEAT_THE_LOG: &str = "
    INSERT INTO event_log (position, id, count, bytes, types, events)
    SELECT entry.position + head.position * n, gen_random_uuid(), count, bytes, types, events
    FROM event_head AS head, generate_series(1, 9) AS n, event_log AS entry;
    UPDATE event_readers SET position = head.position, entry = NULL, seen_at = 'epoch'
    FROM event_head AS head WHERE name = 'relay';
    UPDATE event_head SET position = position * 10;";

async fn published(database: &Database) -> i64 {
    let heads = MODULES.map(|module| format!("(SELECT position FROM {module}.event_head)"));
    database.number(&format!("SELECT {}", heads.join(" + "))).await
}

/// Waits until the broker has acknowledged that many events from this process.
async fn until_relayed(server: &Server, events: i64) {
    let began = Instant::now();
    let names = MODULES.map(|module| format!("banyan_events_relayed_total{{module=\"{module}\"}} "));
    let count = |line: &str| names.iter().find_map(|name| line.strip_prefix(name)?.parse::<i64>().ok());
    while server.get("/metrics").await.text.lines().filter_map(count).sum::<i64>() < events {
        assert!(began.elapsed() < LONGEST, "the backlog was not relayed");
        sleep(Duration::from_millis(50)).await;
    }
}
