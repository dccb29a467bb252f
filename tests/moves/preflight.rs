use banyan_mover::Mover;
use banyan_testkit::eventually;
use serde_json::json;

use super::{assert_fails, assert_no_replication, databases, shop_and_other, succeeds};
use crate::boundaries::modest_login;

#[tokio::test]
async fn a_move_that_cannot_work_is_refused_with_each_fix_and_changes_nothing() {
    let (shop, other) = shop_and_other().await;
    for setting in ["logging_collector = on", "log_statement = 'all'"] {
        other.sql(&format!("ALTER SYSTEM SET {setting}")).await;
    }
    other.cluster().crash().and_then(|()| other.cluster().restart()).unwrap();
    let (main, command) = (shop.database(), "data move payments --to other");
    assert!(succeeds(&shop, &format!("{command} --dry-run")).await.contains("can move from main to other"));
    assert!(succeeds(&shop, "data move payments --to main").await.contains("payments is in main"));
    assert_fails(&shop, "data move billing --to other", &["the modules are"]).await;
    assert_fails(&shop, "data move payments --to nowhere", &["databases.nowhere: is not set"]).await;

    let first = Mover::take(&databases(&[("main", &main.url)]), banyan_payments::MODULE).await.unwrap();
    assert_fails(&shop, command, &["another `banyan data` command"]).await;
    drop(first);

    let modest = modest_login(&other, "modest").await;
    let operator = shop.replica().with(json!({"databases": {"twin": main.url, "modest": modest, "new": other.url}}));
    assert_fails(&operator, "data move payments --to twin", &["if they are one database"]).await;
    assert_fails(&operator, "data move payments --to modest", &["modest: replication needs a superuser"]).await;

    main.sql("CREATE TABLE payments.notes (note text); DELETE FROM payments._migrations").await;
    other.sql("CREATE SCHEMA payments").await;
    let mut wrong = url::Url::parse(&main.url).unwrap();
    wrong.set_path("missing");
    let fixes = [
        "notes has no primary key",
        "run `banyan migrate`",
        "has a schema payments",
        "does not know new; add new to its [databases]",
        "cannot replicate from main",
    ];
    assert_fails(&operator, &format!("data move payments --to new --source-url {wrong}"), &fixes).await;
    let log = async || other.sql("SELECT pg_read_file(pg_current_logfile())").await.concat();
    eventually("the failure is logged", async || log().await.contains("could not connect to the publisher")).await;
    assert!(!log().await.contains(wrong.password().unwrap()), "the source's password is in the target's log");

    tokio::join!(assert_no_replication(main), assert_no_replication(&other));
    assert_eq!(main.sql("SELECT marker -> 'moving' FROM payments._residence").await, ["null"]);
    assert_eq!(other.number("SELECT count(*) FROM pg_tables WHERE schemaname ~ 'payments'").await, 0);
}
