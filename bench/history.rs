//! Three years of shipped orders: copies of real ones, in every table that a checkout writes.

use std::time::{Duration, Instant};

use banyan_orders_api::first_id_at;
use banyan_testkit::{Database, id_of};
use chrono::{Datelike, TimeZone, Utc};
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};

use crate::load::Pace;
use crate::shop::{Basket, Shop};

const DAY: i64 = 24 * 3600 * 1000;
const MODELS: u32 = 500;
const ORDERS_A_CUSTOMER: i64 = 10;
const LONGEST: Duration = Duration::from_secs(1800);

pub(crate) struct History {
    pub orders: i64,
    /// In milliseconds, as in an id.
    began: i64,
    step: i64,
}

impl History {
    /// Returns once the shop's chores have caught up with it, and Postgres is at rest.
    pub(crate) async fn add(shop: &mut Shop, orders: i64) -> Self {
        shop.sell(Basket::USUAL, Pace::PerSecond(MODELS), Duration::from_secs(1)).await;
        let ship = async |order| {
            shop.server.dispatch(&order, "ship").await.expect(200);
            assert_eq!(shop.server.order_becomes(&order, "shipped").await["id"], id_of(&order));
        };
        stream::iter(shop.server.all("/v1/orders").await).for_each_concurrent(32, ship).await;
        shop.server.stop().await;

        let span = 3 * 365 * DAY;
        let history = Self { orders, began: Utc::now().timestamp_millis() - DAY - span, step: span / orders };
        let database = std::sync::Arc::clone(shop.server.database());
        make_past_partitions(&database).await;
        let tables = ["warehouse.reservations", "warehouse.shipments", "payments.payments"].map(|it| (it, "order_id"));
        let tables = tables.into_iter().chain([("orders.orders", "id"), ("orders.order_states", "id")]);
        join_all(tables.map(|(table, id)| history.fill(&database, table, id))).await;
        let keys = format!(
            "INSERT INTO orders.idempotency_keys SELECT idempotency_key, idempotency_key, id FROM orders.orders
             WHERE id > '{}' ON CONFLICT DO NOTHING; UPDATE orders.bookmarks SET order_id = DEFAULT",
            history.id(orders - 20 * DAY / history.step)
        );
        database.sql(&keys).await;
        database.sql("VACUUM ANALYZE").await;

        shop.server.start().await;
        let (began, last) = (Instant::now(), history.id(orders - 1));
        let behind =
            format!("SELECT count(*) FROM orders.bookmarks WHERE chore = 'index_skus' AND order_id < '{last}'");
        while database.number(&behind).await > 0 {
            assert!(began.elapsed() < LONGEST, "the orders were not indexed");
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        database.sql("CHECKPOINT").await;
        history
    }

    pub(crate) fn id(&self, nth: i64) -> String {
        format!("{:012x}70008000{:012x}", self.began + nth * self.step, nth.max(0))
    }

    pub(crate) fn customers(&self) -> i64 {
        self.orders / ORDERS_A_CUSTOMER
    }

    async fn fill(&self, database: &Database, table: &str, id: &str) {
        let Self { orders, began, step } = self;
        let columns = format!(
            "SELECT attname::text FROM pg_attribute WHERE attrelid = '{table}'::regclass AND attnum > 0 ORDER BY attnum"
        );
        let value = |column: String| match &*column {
            "id" | "order_id" => {
                format!("(lpad(to_hex({began} + n * {step}), 12, '0') || '70008000' || lpad(to_hex(n), 12, '0'))::uuid")
            }
            "created_at" => format!("to_timestamp(({began} + n * {step}) / 1000.0)"),
            "customer_id" => format!("'c' || n * 7919 % {}", self.customers()),
            "idempotency_key" => "md5(n::text)::uuid".to_owned(),
            _ => column,
        };
        let values: Vec<_> = database.sql(&columns).await.into_iter().map(value).collect();
        let copy = format!(
            "SET enable_mergejoin = off; SET enable_nestloop = off;
             INSERT INTO {table} SELECT {} FROM generate_series(0, {orders}::bigint - 1) AS n
             JOIN (SELECT *, row_number() OVER (ORDER BY {id}) - 1 AS nth FROM {table}) AS model ON nth = n % {MODELS}",
            values.join(", ")
        );
        database.sql(&copy).await;
    }
}

/// As the module made them, in those years.
async fn make_past_partitions(database: &Database) {
    let start = |year| first_id_at(Utc.with_ymd_and_hms(year, 1, 1, 0, 0, 0).unwrap());
    let this_year = Utc::now().year();
    for year in this_year - 3..this_year {
        let (from, to) = (start(year), start(year + 1));
        let make = format!(
            "SET ROLE banyan_orders;
             CREATE TABLE orders.orders_{year} PARTITION OF orders.orders FOR VALUES FROM ('{from}') TO ('{to}')"
        );
        database.sql(&make).await;
    }
}
