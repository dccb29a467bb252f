//! Exactly once, and in order.

use std::cell::Cell;
use std::rc::Rc;

use banyan_platform::Error;
use banyan_testkit::{Database, eventually};
use sqlx::postgres::PgListener;

use super::rig::{Replica, WRITTEN, after_writing};

#[tokio::test]
async fn events_follow_commits_whatever_else_is_open_or_rolled_back() {
    let database = Database::new().await;
    let bus = Replica::running(&database).await;
    let mut elsewhere = database.connect().await;
    sqlx::raw_sql("BEGIN; SELECT pg_current_xact_id()").execute(&mut elsewhere).await.unwrap();

    let mut first = bus.draft(&[("a", 1)]).await;
    let hold = "SET LOCAL idle_in_transaction_session_timeout = 0; INSERT INTO seen DEFAULT VALUES";
    sqlx::raw_sql(hold).execute(first.conn()).await.unwrap();
    bus.publish(&[("a", 2)]).await;
    assert_eq!(bus.seen(1).await, [2]);
    first.commit().await.unwrap();

    drop(bus.draft(&[("a", 3)]).await);
    // This one fails in its commit, when it has already taken a position.
    let mut doomed = bus.draft(&[("a", 4)]).await;
    let twice = "CREATE TABLE once (n int UNIQUE INITIALLY DEFERRED); INSERT INTO once VALUES (1), (1)";
    sqlx::raw_sql(twice).execute(doomed.conn()).await.unwrap();
    doomed.commit().await.unwrap_err();
    bus.publish(&[("a", 5)]).await;
    assert_eq!(bus.seen(3).await, [2, 1, 5]);
    assert_eq!(bus.status().await["position"], 3);
}

#[tokio::test]
async fn two_replicas_make_one_effect_when_the_first_delivery_fails() {
    let database = Database::new().await;
    let mut first = true;
    after_writing(move |_| if std::mem::take(&mut first) { Err(Error::fault("not yet")) } else { Ok(()) });
    let replicas = [Replica::running(&database).await, Replica::running(&database).await];
    for (n, replica) in (0..20).zip(replicas.iter().cycle()) {
        replica.publish(&[("a", n)]).await;
    }
    assert_eq!(replicas[0].seen(20).await, Vec::from_iter(0..20));
    assert!(replicas[1].parked().await.is_empty());
}

#[tokio::test]
async fn a_backlog_is_drained_in_bounded_pages() {
    let database = Database::new().await;
    let bus = Replica::idle(&database).await;
    bus.publish(&Vec::from_iter((0..20_000).map(|n| ("a", n)))).await;
    let largest = Rc::new(Cell::new(0));
    let noted = Rc::clone(&largest);
    after_writing(move |notes| {
        noted.set(noted.get().max(notes.len()));
        Ok(())
    });
    bus.reader.start_workers();
    eventually("the backlog is drained", async || bus.status().await["lag"] == 0).await;
    assert!(bus.seen(20_000).await.into_iter().eq(0..20_000));
    assert_eq!(largest.get(), 4_000);
}

#[tokio::test]
async fn a_subscription_goes_on_over_http_from_where_it_was() {
    let database = Database::new().await;
    let (bus, service) = (Replica::running(&database).await, Replica::idle(&database).await);
    bus.publish(&[("a", 1)]).await;
    bus.seen(1).await;
    bus.follow(&service);
    bus.reader.stop_workers();
    service.publish(&[("a", 2), ("a", 3)]).await;
    bus.reader.start_workers();
    assert_eq!(bus.seen(3).await, [1, 2, 3]);
}

#[tokio::test]
async fn a_commit_is_announced_to_other_processes_and_they_listen() {
    let database = Database::new().await;
    let (bus, _other) = (Replica::idle(&database).await, Replica::idle(&database).await);
    let listening = "SELECT count(*) FROM pg_stat_activity
                     WHERE datname = current_database() AND query LIKE 'LISTEN%banyan_writer%'";
    eventually("both listen", async || database.number(listening).await == 2).await;
    let mut listener = PgListener::connect(&database.url).await.unwrap();
    listener.listen("banyan_writer").await.unwrap();
    bus.publish(&[("a", 1)]).await;
    let heard = tokio::time::timeout(std::time::Duration::from_secs(60), listener.recv()).await.unwrap().unwrap();
    assert!(heard.payload().ends_with(WRITTEN.name));
}

#[tokio::test]
async fn random_failures_and_restarts_neither_lose_nor_repeat_nor_reorder() {
    const KEYS: [&str; 5] = ["a", "b", "c", "d", "e"];
    let database = Database::new().await;
    let (mut dice, mut faults) = (fastrand::Rng::with_seed(7), fastrand::Rng::with_seed(11));
    after_writing(move |_| match faults.u8(..20) {
        0 => Err(Error::unavailable("an outage")),
        1..=9 => Err(Error::fault("a fault")),
        _ => Ok(()),
    });
    let replicas = [Replica::running(&database).await, Replica::running(&database).await];
    let mut committed = Vec::new();
    for round in 0..60 {
        let replica = &replicas[dice.usize(..2)];
        let notes: Vec<_> = (0..dice.i64(1..5)).map(|n| (KEYS[dice.usize(..5)], round * 10 + n)).collect();
        let tx = replica.draft(&notes).await;
        if dice.u8(..5) > 0 {
            tx.commit().await.unwrap();
            committed.extend(notes);
        }
        if dice.u8(..4) == 0 {
            replica.reader.stop_workers();
            replica.reader.start_workers();
        }
    }
    after_writing(|_| Ok(()));
    let bus = &replicas[0];
    eventually("all is handled", async || {
        for parked in bus.parked().await.iter().filter(|parked| !parked["error"].is_null()) {
            bus.http.post(&format!("/v1/reader/events/parked/{}/replay", parked["id"]), ().into()).await;
        }
        let status = bus.status().await;
        status["lag"] == 0 && status["parked"] == 0
    })
    .await;
    committed.sort_unstable();
    let expected: Vec<_> = committed.iter().map(|(key, n)| format!("{key}{n}")).collect();
    assert_eq!(database.sql("SELECT key || n FROM reader.seen ORDER BY key, id").await, expected);
}
