//! Draining a backlog through `orders.shipments`, the subscription by which orders learn of parcels.
//!
//! The backlog repeats the events of real shipments. So the handler decodes every event, and locks
//! and reads its order, but finds nothing to write.

use std::time::Duration;

use banyan_testkit::Server;
use futures_util::{StreamExt, stream};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::lab::{Lab, peak_resident};
use crate::load::Pace;
use crate::report::Row;
use crate::shop::{Basket, Shop};

const GOAL: u32 = 100_000;
/// As many as a subscriber takes at once, so that no order stands twice in a batch.
const ORDERS: u32 = 4_000;
const LONGEST: Duration = Duration::from_secs(600);

pub(super) async fn run(lab: &Lab) -> Vec<Row> {
    let mut shop = Shop::open(lab, Shop::USUAL_PRODUCTS).await;
    shop.sell(Basket::USUAL, Pace::PerSecond(ORDERS), Duration::from_secs(1)).await;
    let server = &shop.server;
    let ship = async |shipment: serde_json::Value| {
        server
            .post(&format!("/v1/warehouse/shipments/{}/ship", shipment["id"].as_str().unwrap()), json!({}))
            .await
            .ok();
    };
    stream::iter(server.all("/v1/warehouse/shipments").await).for_each_concurrent(64, ship).await;

    // A million in a run of the usual ten seconds.
    let events = GOAL * lab.seconds;
    let (_, small_peak) = drain(&mut shop.server, events / 10).await;
    let (rate, peak) = drain(&mut shop.server, events).await;
    assert_eq!(shop.server.all("/v1/orders?status=shipped").await.len(), ORDERS as usize);
    vec![
        Row::new(format!("Draining {events} events"), rate, "events/s").at_least(GOAL.into()),
        Row::new("Its peak memory, against a tenth of the backlog", peak / small_peak, "×")
            .at_most(1.5)
            .note(format!("{peak:.0} MB against {small_peak:.0} MB")),
    ]
}

/// Events a second, start-up included, and the peak of memory in MB.
async fn drain(server: &mut Server, events: u32) -> (f64, f64) {
    server.stop().await;
    let database = std::sync::Arc::clone(server.database());
    database.sql(&backlog(events)).await;
    let head = database.number("SELECT position FROM warehouse.event_head").await;
    let mut connection = database.connect().await;

    let began = Instant::now();
    server.start().await;
    let cursor = "SELECT coalesce(max(position), 0) FROM orders.subscriptions WHERE name = 'orders.shipments'";
    while sqlx::query_scalar::<_, i64>(cursor).fetch_one(&mut connection).await.unwrap() < head {
        assert!(began.elapsed() < LONGEST, "the backlog was not drained");
        sleep(Duration::from_millis(20)).await;
    }
    let rate = f64::from(events) / began.elapsed().as_secs_f64();
    assert_eq!(database.number("SELECT count(*) FROM orders.parked_events").await, 0, "events were parked");
    (rate, peak_resident(server))
}

/// Appends that many events to the warehouse's log, a thousand an entry.
fn backlog(events: u32) -> String {
    let (kind, entries, distinct) = (banyan_warehouse_api::SHIPMENT_SHIPPED.name, events / 1000, ORDERS / 1000);
    format!(
        "SET search_path TO warehouse;
         WITH shipped AS (
             SELECT event, row_number() OVER () % {distinct} AS part
             FROM event_log, json_array_elements(events::json) AS event
             WHERE '{kind}' = ANY (types) AND event ->> 'type' = '{kind}' LIMIT {ORDERS}
         ), parts AS (SELECT part, json_agg(event)::text AS events FROM shipped GROUP BY part)
         INSERT INTO event_log (position, id, count, types, events)
         SELECT head.position + 1000 * n, gen_random_uuid(), 1000, ARRAY['{kind}'], events
         FROM event_head AS head, generate_series(1, {entries}) AS n JOIN parts ON part = n % {distinct};
         UPDATE event_head SET position = position + {events};"
    )
}
