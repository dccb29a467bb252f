//! Reading orders, whether they are live or archived.

use std::collections::HashMap;

use banyan_platform::Result;
use banyan_platform::db::{Db, column};
use banyan_platform::http::fitting;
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
        read(&self.db, ids).await
    }

    /// The same, but it ends early where the orders are very large.
    pub(crate) async fn page(&self, ids: &[OrderId]) -> Result<Vec<Aggregate>> {
        read_page(&self.db, ids).await
    }

    /// For exports and audits, so it may lag.
    pub(crate) async fn oldest(&self, after: OrderId, limit: i64) -> Result<Vec<Aggregate>> {
        let ids = sqlx::query_scalar!(
            r#"SELECT id AS "id!: OrderId" FROM order_ids WHERE id > $1 ORDER BY id LIMIT $2"#,
            after.0,
            limit
        );
        let replica = self.db.replica();
        read_page(&replica, &ids.fetch_all(&replica).await?).await
    }
}

async fn read_page(db: &Db, ids: &[OrderId]) -> Result<Vec<Aggregate>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let sizes = sqlx::query_scalar!(
        "SELECT (SELECT octet_length(lines) FROM whole_orders WHERE id = wanted.id LIMIT 1)
         FROM (SELECT unnest($1::uuid[])) AS wanted (id)",
        ids as _
    );
    let sizes = sizes.fetch_all(db).await?.into_iter().map(Option::unwrap_or_default);
    read(db, &ids[..fitting(sizes)]).await
}

pub(super) async fn read(db: impl PgExecutor<'_>, ids: &[OrderId]) -> Result<Vec<Aggregate>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    // Unchecked, as Postgres takes every column of a view for nullable. Asked for one id at a time,
    // it looks in one partition.
    let rows = sqlx::query_as_unchecked!(
        Row,
        "SELECT found.* FROM (SELECT unnest($1::uuid[])) AS wanted (id), LATERAL (
             SELECT id, created_at, total, currency, customer_id, email, shipping_address, lines, charges,
                    version, refunded, due_at, status, reason, saga, history
             FROM whole_orders WHERE id = wanted.id LIMIT 1) AS found",
        ids
    );
    rows.map(Row::into_aggregate).fetch_all(db).await?.into_iter().collect()
}
