//! How long writes are held when a large module moves to another cluster under load.

use std::time::Instant;

use banyan_testkit::{Database, Server, Traffic};
use serde_json::json;

use crate::lab::Lab;
use crate::report::Row;

/// A million at the default of ten seconds.
fn orders(lab: &Lab) -> i64 {
    1_000 * i64::from(lab.seconds.min(10)).pow(3)
}

pub(crate) async fn run(lab: &Lab) -> Vec<Row> {
    let (main, other) = (lab.empty_database().await, Database::in_own_cluster().await);
    let shop = Server::new(env!("CARGO_BIN_EXE_banyan"), Some(main.clone()));
    let shop = shop.with(json!({"databases": {"other": other.url}})).started().await;
    let skus = shop.shelve_many(100).await;
    let seed = Traffic::start(&shop, &skus, 4);
    seed.flows(100).await;
    shop.balance(&seed.stop().await.promised).await;
    let stored = multiply_orders(main, orders(lab)).await;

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

/// Repeats each order under new ids, in every table that has one row an order, and counts them all.
async fn multiply_orders(database: &Database, wanted: i64) -> i64 {
    const COUNT: &str = "SELECT count(*) FROM orders.orders";
    let placed = database.number(COUNT).await;
    let times = (wanted - 1) / placed;
    let tables = "SELECT oid::regclass FROM pg_class WHERE relnamespace = 'orders'::regnamespace
                  AND relkind IN ('r', 'p') AND NOT relispartition AND relname !~ '^(_|event_)'
                  ORDER BY relname <> 'orders'";
    for table in database.sql(tables).await {
        if database.number(&format!("SELECT count(*) FROM {table}")).await != placed {
            continue;
        }
        let columns = format!(
            "FROM pg_attribute WHERE attrelid = '{table}'::regclass
             AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum"
        );
        // An id keeps its start, which is its time. A number that is indexed moves out of the way.
        let values = "CASE WHEN atttypid = 'uuid'::regtype
                           THEN format('overlay(%1$I::text PLACING left(md5(%1$I || n::text), 12) FROM 25)::uuid', attname)
                           WHEN atttypid = 'bigint'::regtype
                            AND EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND attnum = ANY (indkey))
                           THEN format('%I + n * 1000000000::bigint', attname)
                           ELSE quote_ident(attname) END";
        let names = database.sql(&format!("SELECT quote_ident(attname) {columns}")).await.join(", ");
        let values = database.sql(&format!("SELECT {values} {columns}")).await.join(", ");
        let copies = format!("SELECT {values} FROM {table}, generate_series(1, {times}) AS n");
        database.sql(&format!("INSERT INTO {table} ({names}) OVERRIDING SYSTEM VALUE {copies}")).await;
    }
    database.sql("VACUUM ANALYZE").await;
    database.sql("CHECKPOINT").await;
    database.number(COUNT).await
}
