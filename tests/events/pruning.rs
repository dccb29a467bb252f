//! Old events go, but never before every known reader has had them.

use banyan_testkit::{Database, eventually};

use super::rig::Replica;

const READERS: &str = "/v1/writer/events/readers";

#[tokio::test]
async fn old_events_go_once_every_reader_has_had_them_or_is_forgotten() {
    let database = Database::new().await;
    let (owner, remote) = (Replica::idle(&database).await, Replica::idle(&database).await);
    remote.follow(&owner);
    // Pruning and reporting are the first things that a worker does.
    let prunes_to = async |left: &str| {
        owner.restart_writer();
        let log = "SELECT string_agg(position::text, ' ' ORDER BY position) FROM writer.event_log";
        eventually(left, async || database.sql(log).await == [left]).await;
    };
    let reports = async |position: i64| {
        remote.reader.stop_workers();
        remote.reader.start_workers();
        let reported = async || owner.http.all(READERS).await.first().is_some_and(|it| it["position"] == position);
        eventually("the subscriber reports", reported).await;
        remote.reader.stop_workers();
    };
    for n in 1..=5 {
        owner.publish(&[("a", n)]).await;
    }
    remote.reader.start_workers();
    remote.seen(5).await;
    reports(5).await;
    for n in 6..=8 {
        owner.publish(&[("a", n)]).await;
    }

    // An entry that is too young keeps all that follow it.
    database.sql("UPDATE writer.event_log SET time = now() - interval '7 days 1 hour'").await;
    database.sql("UPDATE writer.event_log SET time = now() - interval '6 days 23 hours' WHERE position = 3").await;
    prunes_to("3 4 5 6 7 8").await;
    database.sql("UPDATE writer.event_log SET time = now() - interval '8 days'").await;
    prunes_to("5 6 7 8").await;

    let readers = owner.http.all(READERS).await;
    assert_eq!((readers.len(), &readers[0]["name"], &readers[0]["lag"]), (1, &"reader:notes".into(), &3.into()));
    owner.http.delete(&format!("{READERS}/reader:notes")).await.expect(204);
    owner.http.delete(&format!("{READERS}/reader:notes")).await.expect(404);
    prunes_to("8").await;
    assert!(remote.status().await["problem"].as_str().unwrap().contains("pruned"));
}
