//! What the log holds, and what happens when it is pruned or restored.

use std::io::ErrorKind;
use std::process::{Command, Stdio};

use banyan_platform::Trace;
use banyan_testkit::{Database, eventually};
use serde_json::json;

use super::rig::{EDITED, Replica, WRITTEN, note};

const RESUME: &str = "/v1/reader/events/subscriptions/notes/resume";

#[tokio::test]
async fn an_entity_event_is_a_cloud_event_with_the_values_before() {
    let database = Database::new().await;
    let (bus, trace) = (Replica::idle(&database).await, Trace::start());
    let mut tx = bus.draft(&[("passed over", 0)]).await;
    tx.publish_change(trace, EDITED, Some(&note("a", 1)), &note("a", 2));
    tx.commit().await.unwrap();
    let first = bus.first_page(EDITED.name).await.events.remove(0);
    let expected = json!([{
        "specversion": "1.0", "id": first.id, "source": "/banyan/writer", "type": "banyan.writer.note.edited",
        "subject": "a", "time": first.time, "dataversion": 1, "position": "2", "hops": 0,
        "traceparent": trace.traceparent(),
        "data": {"state": {"key": "a", "n": 2}, "changed": ["n"], "before": {"n": 1}},
    }]);
    assert_eq!(json!(bus.first_page(EDITED.name).await.events), expected);
}

#[tokio::test]
async fn a_page_is_bounded_in_bytes() {
    let database = Database::new().await;
    let bus = Replica::idle(&database).await;
    bus.publish(&[("k".repeat(1 << 19).as_str(), 0); 6]).await;
    let page = bus.first_page(WRITTEN.name).await;
    assert_eq!((page.events.len(), page.head), (4, 6));
}

#[tokio::test]
async fn a_pruned_or_restored_log_stops_its_subscriber_until_it_is_resumed() {
    let database = Database::new().await;
    let bus = Replica::idle(&database).await;
    let stops = async |why: &str| {
        bus.reader.start_workers();
        eventually(why, async || bus.status().await["problem"].as_str().is_some_and(|it| it.contains(why))).await;
    };
    bus.publish(&[("a", 1)]).await;
    bus.publish(&[("a", 2)]).await;
    database.sql("DELETE FROM writer.event_log WHERE position = 1").await;
    stops("pruned").await;
    assert!(bus.seen(0).await.is_empty());
    bus.http.post(RESUME, json!({"from": "oldest"})).await.expect(204);
    assert_eq!(bus.seen(1).await, [2]);
    bus.http.post(RESUME, json!({"from": "oldest"})).await.expect(409);

    // Another event takes the position that the cursor stands on.
    bus.reader.stop_workers();
    database.sql("DELETE FROM writer.event_log; UPDATE writer.event_head SET position = 1").await;
    bus.publish(&[("a", 3)]).await;
    bus.publish(&[("a", 4)]).await;
    stops("restored").await;
    bus.http.post(RESUME, json!({"from": "latest"})).await.expect(204);
    bus.publish(&[("a", 5)]).await;
    assert_eq!(bus.seen(2).await, [2, 5]);

    // To prune all that has been read is no gap.
    database.sql("DELETE FROM writer.event_log").await;
    assert_eq!(bus.status().await["lag"], 0);
    bus.publish(&[("a", 6)]).await;
    assert_eq!(bus.seen(3).await, [2, 5, 6]);
}

#[tokio::test]
async fn delivery_goes_on_from_a_dump() {
    let (database, copy) = (Database::new().await, Database::new().await);
    let bus = Replica::running(&database).await;
    bus.publish(&[("a", 1)]).await;
    bus.seen(1).await;
    bus.reader.stop_workers();
    bus.publish(&[("a", 2)]).await;
    let mut dump = Command::new("pg_dump");
    let mut dump = match dump.args(["--format=custom", &database.url]).stdout(Stdio::piped()).spawn() {
        Err(error) if error.kind() == ErrorKind::NotFound => return eprintln!("skipped: pg_dump is not installed"),
        dump => dump.unwrap(),
    };
    let mut restore = tokio::process::Command::new("pg_restore");
    let restored = restore.args(["--dbname", &copy.url]).stdin(dump.stdout.take().unwrap()).status().await;
    assert!(dump.wait().unwrap().success() && restored.unwrap().success());

    let bus = Replica::running(&copy).await;
    bus.publish(&[("a", 3)]).await;
    assert_eq!(bus.seen(3).await, [1, 2, 3]);
}
