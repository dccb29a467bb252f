//! Reading orders, whether they are live or archived.

use std::collections::HashMap;

use banyan_platform::Result;
use banyan_platform::db::column;
use banyan_platform::http::PAGE_BYTES;
use banyan_types::OrderId;
use sqlx::PgExecutor;

use super::row::Row;
use super::{Aggregate, Store};

impl Store {
    /// One answer for each id.
    pub(crate) async fn find(&self, ids: &[OrderId]) -> Result<Vec<Option<Aggregate>>> {
        let found = self.load(ids).await?;
        let found: HashMap<_, _> = found.iter().map(|it| (it.order.id, it)).collect();
        Ok(column(ids, |id| found.get(id).copied().cloned()))
    }

    /// In the order of `ids`.
    pub(crate) async fn load(&self, ids: &[OrderId]) -> Result<Vec<Aggregate>> {
        read(&self.db, ids, i64::MAX).await
    }

    /// The same, but it ends early where the orders are very large.
    pub(crate) async fn page(&self, ids: &[OrderId]) -> Result<Vec<Aggregate>> {
        read(&self.db, ids, PAGE_BYTES).await
    }

    /// For exports and audits, so it may lag.
    pub(crate) async fn oldest(&self, after: OrderId, limit: i64) -> Result<Vec<Aggregate>> {
        let ids = sqlx::query_scalar!(
            r#"SELECT id AS "id!: OrderId" FROM order_ids WHERE id > $1 ORDER BY id LIMIT $2"#,
            after.0,
            limit
        );
        let replica = self.db.replica();
        read(&replica, &ids.fetch_all(&replica).await?, PAGE_BYTES).await
    }
}

/// Stops after the order with which the lines reach `most_bytes`.
pub(super) async fn read(db: impl PgExecutor<'_>, ids: &[OrderId], most_bytes: i64) -> Result<Vec<Aggregate>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    // Unchecked, as Postgres takes every column of a view for nullable. Asked for one id at a time,
    // it looks in one partition.
    let rows = sqlx::query_as_unchecked!(
        Row,
        "SELECT id, created_at, total, currency, customer_id, email, shipping_address, lines, charges,
                version, refunded, due_at, status, reason, saga, history
         FROM (SELECT found.*, sum(octet_length(lines)) OVER (ORDER BY nth ROWS UNBOUNDED PRECEDING) AS bytes
               FROM unnest($1::uuid[]) WITH ORDINALITY AS wanted (id, nth),
                    LATERAL (SELECT * FROM whole_orders WHERE id = wanted.id LIMIT 1) AS found) AS sized
         WHERE bytes - octet_length(lines) < $2",
        ids,
        most_bytes
    );
    rows.fetch_all(db).await?.into_iter().map(Row::into_aggregate).collect()
}
