//! A mover that dies, and a server that sleeps.

use std::process::Stdio;

use banyan_testkit::{Database, Server, Traffic, eventually, stock_path};
use sqlx::{Connection, PgConnection};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use super::{assert_no_replication, assert_unharmed, is_home, shop_and_other, succeeds};

struct Mover(Child, Lines<BufReader<ChildStdout>>);

impl Mover {
    /// Moves payments, and returns when the step has begun.
    async fn at(shop: &Server, to: &str, step: &str) -> Self {
        let mut command = Command::from(shop.command(&["data", "move", "payments", "--to", to]));
        let mut process = command.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut mover = Self(process, lines);
        while !mover.1.next_line().await.unwrap().expect("the move goes on").starts_with(step) {}
        mover
    }

    async fn kill(mut self) {
        self.0.kill().await.unwrap();
    }
}

/// Keeps a mover from writing to the target's marker, or only from opening the target.
async fn obstruct(target: &Database, mode: &str) -> PgConnection {
    let (mut connection, lock) = (target.connect().await, format!("BEGIN; LOCK payments._residence IN {mode} MODE"));
    sqlx::raw_sql(sqlx::AssertSqlSafe(lock)).execute(&mut connection).await.unwrap();
    connection
}

async fn until_obstructed(target: &Database) {
    let waiting = "SELECT count(*) FROM pg_locks WHERE relation = 'payments._residence'::regclass AND NOT granted";
    eventually("the mover waits", async || target.number(waiting).await > 0).await;
}

#[tokio::test]
async fn a_mover_killed_at_each_step_is_aborted_or_resumed() {
    let (shop, other) = shop_and_other().await;
    let (main, traffic) = (shop.database(), Traffic::start(&shop, &shop.shelve_many(5).await, 1));

    for step in ["Preparing", "Copying", "Verifying"] {
        Mover::at(&shop, "other", step).await.kill().await;
        traffic.flows(3).await;
        assert!(succeeds(&shop, "data abort payments").await.contains("is aborted"), "{step}");
        assert!(is_home(main, "payments").await);
        tokio::join!(assert_no_replication(main), assert_no_replication(&other));
    }

    // Each run takes over from the one before.
    for step in ["Preparing", "Copying", "Verifying"] {
        Mover::at(&shop, "other", step).await.kill().await;
        traffic.flows(3).await;
    }
    // With writes held, just before the switch; and with the old copy closed and the new not yet open.
    for (mode, has_switched) in [("SHARE", false), ("ROW SHARE", true)] {
        let obstacle = obstruct(&other, mode).await;
        let mover = Mover::at(&shop, "other", "Switching").await;
        until_obstructed(&other).await;
        mover.kill().await;
        assert!(!is_home(&other, "payments").await);
        obstacle.close().await.unwrap();
        traffic.flows(3).await;
        assert_eq!((is_home(main, "payments").await, is_home(&other, "payments").await), (!has_switched, has_switched));
    }
    succeeds(&shop, "data move payments --to other").await;
    tokio::join!(assert_no_replication(main), assert_no_replication(&other));

    Mover::at(&shop, "main", "Tidying").await.kill().await;
    assert!(succeeds(&shop, "data abort payments").await.contains("payments is in main"));
    tokio::join!(assert_no_replication(main), assert_no_replication(&other));

    // A target that is lost takes nothing with it.
    Mover::at(&shop, "other", "Copying").await.kill().await;
    other.cluster().crash().unwrap();
    succeeds(&shop, "data abort payments").await;
    assert_no_replication(main).await;
    assert_unharmed(&shop, traffic).await;
}

#[tokio::test]
async fn a_mover_that_is_stuck_loses_its_hold_on_writes() {
    let (shop, other) = shop_and_other().await;
    let skus = shop.shelve_many(5).await;
    let mover = Mover::at(&shop, "other", "Copying").await;
    let obstacle = obstruct(&other, "SHARE").await;
    until_obstructed(&other).await;
    shop.order_becomes(&shop.order(&[(&skus[0], 1)], "tok_ok").await.ok(), "confirmed").await;
    assert!(is_home(shop.database(), "payments").await);
    drop((mover, obstacle));
}

#[tokio::test]
async fn a_process_that_slept_through_a_move_neither_reads_nor_writes_the_old_copy() {
    let (shop, other) = shop_and_other().await;
    let (sleeper, main) = (shop.replica().started().await, shop.database());
    sleeper.shelve("A", 100, 5).await;
    assert_eq!(sleeper.on_hand_and_reserved("A").await, (5, 0));

    sleeper.signal("STOP");
    succeeds(&shop, "data move warehouse --to other").await;
    shop.order(&[("A", 2)], "tok_ok").await.expect(201);
    // Sent while it sleeps, so that they are the first things it does.
    let wake = async {
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        sleeper.signal("CONT");
    };
    let (stock, order, ()) = tokio::join!(sleeper.get(&stock_path("A")), sleeper.order(&[("A", 1)], "tok_ok"), wake);
    assert!(stock.expect(200)["reserved"].as_i64() >= Some(2));
    assert_eq!(order.expect(201)["status"], "confirmed");

    let reserved = "SELECT sum(reserved) FROM warehouse.stock";
    assert_eq!((main.number(reserved).await, other.number(reserved).await), (0, 3));
    let listeners = r#"SELECT count(*) FROM pg_stat_activity WHERE query = 'LISTEN "banyan_warehouse"'"#;
    eventually("both listen in the new database", async || other.number(listeners).await == 2).await;
    eventually("nobody listens in the old", async || main.number(listeners).await == 0).await;
}
