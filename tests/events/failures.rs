//! What is parked, and what is waited out.

use std::cell::Cell;
use std::rc::Rc;

use banyan_platform::{Error, Trace};
use banyan_testkit::{Database, eventually};
use serde_json::{Value, json};

use super::rig::{Replica, WRITTEN, after_writing, note};

#[tokio::test]
async fn a_failing_event_holds_its_key_until_it_is_replayed_or_discarded() {
    let database = Database::new().await;
    after_writing(|notes| {
        assert!(notes.iter().all(|note| note.data.n != 2), "two is too many");
        if notes.iter().any(|note| note.data.n == 1) { Err(Error::fault("one is too few")) } else { Ok(()) }
    });
    let bus = Replica::running(&database).await;
    bus.publish(&[("a", 1), ("b", 2), ("a", 3), ("c", 4)]).await;
    assert_eq!(bus.seen(1).await, [4]);
    bus.publish(&[("b", 5), ("c", 6)]).await;
    assert_eq!(bus.seen(2).await, [4, 6]);
    let parked = bus.parked().await;
    let listed: Value = parked.iter().map(|it| json!([it["event"]["data"]["n"], it["error"]])).collect();
    assert_eq!(listed, json!([[1, "one is too few"], [2, "panicked: two is too many"], [3, null], [5, null]]));

    let path = |index: usize| format!("/v1/reader/events/parked/{}", parked[index]["id"]);
    bus.http.delete(&path(1)).await.expect(204);
    assert_eq!(bus.seen(3).await, [4, 6, 5]);
    bus.http.delete(&path(1)).await.expect(404);
    after_writing(|_| Ok(()));
    bus.http.post(&format!("{}/replay", path(0)), Value::Null).await.expect(202);
    assert_eq!(bus.seen(5).await, [4, 6, 5, 1, 3]);
    assert_eq!(bus.status().await["parked"], 0);
}

#[tokio::test]
async fn a_handler_can_discard_what_was_parked_earlier_in_its_own_page() {
    let database = Database::new().await;
    after_writing(|notes| if notes.iter().any(|note| note.data.n == 1) { Err(Error::fault("one")) } else { Ok(()) });
    let bus = Replica::running(&database).await;
    bus.publish(&[("a", 1), ("b", 1), ("a", 2), ("erase a", 3), ("a", 4)]).await;
    assert_eq!(bus.seen(2).await, [3, 4]);
    assert_eq!(Vec::from_iter(bus.parked().await.iter().map(|it| &it["event"]["subject"])), ["b"]);
}

#[tokio::test]
async fn what_was_parked_before_a_restore_counts_as_earlier_than_all_after_it() {
    let database = Database::new().await;
    after_writing(|notes| if notes.iter().any(|note| note.data.n == 3) { Err(Error::fault("three")) } else { Ok(()) });
    let bus = Replica::running(&database).await;
    bus.publish(&[("b", 1), ("b", 2), ("a", 3)]).await;
    bus.seen(2).await;
    database.sql("DELETE FROM writer.event_log; UPDATE writer.event_head SET position = 0").await;
    bus.http.post("/v1/reader/events/subscriptions/notes/resume", json!({"from": "latest"})).await.expect(204);
    assert_eq!(bus.parked().await.len(), 1);
    bus.publish(&[("erase a", 4)]).await;
    bus.seen(3).await;
    assert!(bus.parked().await.is_empty());
}

#[tokio::test]
async fn an_event_that_would_only_fail_at_the_commit_is_parked() {
    let database = Database::new().await;
    let bus = Replica::running(&database).await;
    database.sql("ALTER TABLE reader.seen ADD CONSTRAINT once UNIQUE (n) INITIALLY DEFERRED").await;
    bus.publish(&[("a", 1), ("b", 1), ("c", 2)]).await;
    assert_eq!(bus.seen(2).await, [1, 2]);
    assert_eq!(bus.parked().await[0]["event"]["subject"], "b");
}

#[tokio::test]
async fn an_outage_parks_nothing() {
    let database = Database::new().await;
    let tries = Rc::new(Cell::new(0));
    let counted = Rc::clone(&tries);
    after_writing(move |_| {
        counted.set(counted.get() + 1);
        Err(Error::unavailable("down"))
    });
    let bus = Replica::running(&database).await;
    bus.publish(&[("a", 1)]).await;
    eventually("it has failed more often than parks an event", async || tries.get() > 4).await;
    assert!(bus.parked().await.is_empty());
    after_writing(|_| Ok(()));
    assert_eq!(bus.seen(1).await, [1]);
}

#[tokio::test]
async fn hops_are_counted_and_a_loop_is_parked() {
    let database = Database::new().await;
    after_writing(|notes| {
        assert!(notes.iter().all(|note| note.trace.hops == 16));
        Ok(())
    });
    let bus = Replica::running(&database).await;
    let mut tx = bus.draft(&[]).await;
    for (key, hops) in [("a", 16), ("b", 15)] {
        tx.publish(Trace { hops, ..Trace::start() }, WRITTEN, &note(key, hops.into()));
    }
    tx.commit().await.unwrap();
    assert_eq!(bus.seen(1).await, [15]);
    assert!(bus.parked().await[0]["error"].as_str().unwrap().contains("loop"));
}

#[tokio::test]
async fn a_batch_that_times_out_goes_through_in_parts() {
    let database = Database::new().await;
    after_writing(|notes| if notes.len() > 3 { Err(Error::timed_out("the database")) } else { Ok(()) });
    let bus = Replica::running(&database).await;
    bus.publish(&Vec::from_iter((0..10).map(|n| ("a", n)))).await;
    assert_eq!(bus.seen(10).await, Vec::from_iter(0..10));
}

#[tokio::test]
async fn a_key_that_postgres_cannot_store_or_index_holds_up_no_other() {
    let database = Database::new().await;
    after_writing(|notes| if notes.iter().any(|note| note.data.n == 2) { Err(Error::fault("two")) } else { Ok(()) });
    let bus = Replica::running(&database).await;
    let mut dice = fastrand::Rng::with_seed(1);
    let long: String = (0..9_000).map(|_| dice.alphanumeric()).collect();
    bus.publish(&[("a\0b", 1), (&long, 2), (&long, 3), ("c", 4)]).await;
    assert_eq!(bus.seen(1).await, [4]);
    assert_eq!(bus.parked().await.len(), 3);
}
