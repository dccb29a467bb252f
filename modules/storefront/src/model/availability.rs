//! The copy of the warehouse: only whether each SKU can be ordered.

use std::sync::Arc;

use async_trait::async_trait;
use banyan_platform::api::{Scan, only};
use banyan_platform::db::{Tx, column};
use banyan_platform::events::{Origin, ReadModel};
use banyan_platform::{Result, Trace, Traced};
use banyan_types::Sku;
use banyan_warehouse_api::{Stock, WarehouseApi};

use super::listings;

pub(crate) struct Availability {
    pub warehouse: Arc<dyn WarehouseApi>,
}

#[async_trait]
impl ReadModel for Availability {
    type Key = Sku;
    type Entity = Stock;

    async fn scan(&self, scan: Traced<Scan<Sku>>) -> Result<Vec<Stock>> {
        only(self.warehouse.stock(vec![scan]).await).done()
    }

    async fn keys(&self, tx: &mut Tx, after: &str, limit: i64) -> Result<Vec<String>> {
        let keys = sqlx::query_scalar!("SELECT sku FROM stock WHERE sku > $1 ORDER BY sku LIMIT $2", after, limit);
        Ok(keys.fetch_all(tx.conn()).await?)
    }

    async fn store(&self, tx: &mut Tx, cause: Trace, stock: &[Stock], origin: Origin) -> Result<()> {
        // Every sale raises the owner's version, and that alone is no reason for a rebuild to write.
        let changed = sqlx::query_scalar!(
            "INSERT INTO stock (sku, version, orderable)
             SELECT * FROM (SELECT unnest($1::text[]), unnest($2::bigint[]), unnest($3::bool[]))
                 AS new (sku, version, orderable)
             WHERE NOT EXISTS (SELECT FROM stock AS old WHERE old.sku = new.sku AND CASE
                 WHEN $4 THEN old.version >= new.version
                 ELSE old.version <= new.version AND old.orderable = new.orderable END)
             ON CONFLICT (sku) DO UPDATE SET version = excluded.version, orderable = excluded.orderable
             RETURNING sku",
            &column(stock, |stock| &stock.sku) as _,
            &column(stock, |stock| stock.version),
            &column(stock, Stock::is_orderable),
            origin == Origin::Event,
        )
        .fetch_all(tx.conn())
        .await?;
        listings::refresh(tx, cause, &changed).await
    }

    async fn remove(&self, tx: &mut Tx, cause: Trace, skus: &[String]) -> Result<()> {
        sqlx::query!("DELETE FROM stock WHERE sku = ANY($1)", skus).execute(tx.conn()).await?;
        listings::refresh(tx, cause, skus).await
    }
}
