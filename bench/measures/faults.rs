//! Faults under load. A run whose books do not balance afterwards gives no figure.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use banyan_testkit::{Database, SplitShop, Stub, at_once, product_path, stock_path};
use serde_json::json;

use crate::lab::{Lab, resident};
use crate::load::{self, Get, Pace};
use crate::report::Row;
use crate::shop::{Basket, CROWD, Shop};

const BANYAN: &str = env!("CARGO_BIN_EXE_banyan");

pub(super) async fn run(lab: &Lab) -> Vec<Row> {
    let mut rows = vec![kills(lab).await, failing_dependency(lab).await];
    rows.extend(stalls(lab).await);
    rows
}

async fn kills(lab: &Lab) -> Row {
    let kills = 10 * lab.seconds as usize;
    let mut shop = SplitShop::open(BANYAN, Arc::new(Database::in_own_cluster().await)).await;
    let outcome = shop.kill_at_random(kills, 1).await;
    shop.check_books(&outcome).await;
    Row::new(format!("{kills} kills of server, service or Postgres"), outcome.promised.len() as f64, "orders")
        .note("none lost, oversold or charged twice; all at rest")
}

async fn failing_dependency(lab: &Lab) -> Row {
    const CALLS: u32 = 2_000;
    let calls = Arc::new(AtomicU32::new(0));
    let counted = Arc::clone(&calls);
    let fail = async move || {
        counted.fetch_add(1, Ordering::Relaxed);
        StatusCode::INTERNAL_SERVER_ERROR
    };
    let broken = Stub::serving(Router::new().route("/v1/catalog/products", axum::routing::get(fail))).await;
    let remote = json!({"modules": {"catalog": {"mode": "remote", "url": broken.url}}});
    let shop = lab.server().await.replica().with(remote).started().await;
    for _ in 0..CALLS / 20 {
        at_once([(); 20].map(|()| shop.get("/v1/catalog/products"))).await;
    }
    let share = f64::from(calls.load(Ordering::Relaxed)) / f64::from(CALLS);
    Row::new("Calls that reach a dependency which fails them all", share, "×").at_most(1.1)
}

/// The p99 of catalog reads while buyers order and one other part is stuck. Any error ends the run.
async fn stalls(lab: &Lab) -> Vec<Row> {
    let mut shop = SplitShop::open(BANYAN, Arc::clone(lab.empty_database().await)).await;
    let reads = Get((0..20).map(|n| product_path(&format!("S{n}"))).collect());
    let p99 = async |time| load::run(shop.monolith.url(), &reads, Pace::PerSecond(500), time).await.milliseconds(99);
    let traffic = shop.traffic();
    let normal = p99(lab.duration()).await;

    shop.payments.signal("STOP");
    let frozen = p99(lab.duration()).await;
    shop.payments.signal("CONT");
    traffic.flows(200).await;

    let mut blocker = shop.monolith.database().connect().await;
    sqlx::raw_sql("BEGIN; LOCK warehouse.adjustments").execute(&mut blocker).await.unwrap();
    let history = format!("{}/adjustments", stock_path("S0"));
    let keep_pool_full = async {
        loop {
            at_once([(); 20].map(|()| shop.monolith.get(&history))).await;
        }
    };
    let filled = tokio::select! { p99 = p99(3 * lab.duration()) => p99, () = keep_pool_full => unreachable!() };
    drop(blocker);
    shop.check_books(&traffic.stop().await).await;

    let restart = shop.restart_payments(lab.duration()).await;
    shop.check_books(&restart).await;
    let against_normal = |case, p99: f64| {
        let row = Row::new(format!("p99 of catalog reads with {case}"), p99 / normal, "×").at_most(2.0);
        row.note(format!("{p99:.1} ms against {normal:.1} ms; no errors"))
    };
    vec![
        against_normal("payments frozen", frozen),
        against_normal("the warehouse's pool full of stuck queries", filled),
        Row::new(
            format!("Orders that failed while payments was down for {} s", lab.seconds),
            restart.failures.len() as f64,
            "",
        )
        .at_most(0.0),
    ]
}

/// Orders of 200 lines, so that ten times the peak is a rate that the same two cores can also send.
pub(super) async fn overload(lab: &Lab) -> Vec<Row> {
    let (shop, basket) = (Shop::open(lab, 4_000).await, Basket::of(200));
    let before = shop.sell(basket, CROWD, lab.duration()).await;
    let flood = Pace::Flood(10 * u32::try_from(before.count()).unwrap() / lab.seconds);
    let halfway = async {
        tokio::time::sleep(lab.duration()).await;
        let early = resident(&shop.server);
        tokio::time::sleep(lab.duration()).await;
        (early, resident(&shop.server))
    };
    let (flooded, (early, late)) = tokio::join!(shop.sell(basket, flood, 2 * lab.duration()), halfway);
    let after = shop.sell(Basket::USUAL, Pace::Closed(1), Duration::from_millis(1)).await;
    let recovery = flooded.elapsed.saturating_sub(2 * lab.duration()) + after.elapsed;
    // Taken on both sides, as the rate drifts while the tables grow.
    let peak = before.rate().midpoint(shop.sell(basket, CROWD, lab.duration()).await.rate());
    shop.close().await;
    vec![
        Row::ratio("Confirmed orders at 10× the peak load", flooded.rate(), peak).at_least(0.9),
        Row::new("Memory at the end of it, against halfway", late / early, "×")
            .at_most(1.2)
            .note(format!("{late:.0} MB")),
        Row::new("p99 of a refusal", flooded.refusal_milliseconds(99), "ms")
            .note(format!("{} refused", flooded.refusals.len())),
        Row::new("Recovery once it ends", recovery.as_secs_f64(), "s").at_most(5.0),
    ]
}
