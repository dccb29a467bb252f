//! The `stock` table.

use std::collections::BTreeMap;

use banyan_platform::Result;
use banyan_platform::db::{Db, Tx, column};
use banyan_types::Sku;
use banyan_warehouse_api::{AVAILABILITY_CHANGED, STOCK_CHANGED, Stock};

use crate::shelves::{Level, Shelves};

pub(crate) async fn lock<'a>(tx: &mut Tx, skus: impl IntoIterator<Item = &'a Sku>) -> Result<Shelves> {
    let skus: Vec<_> = skus.into_iter().collect();
    let rows = sqlx::query!("SELECT * FROM stock WHERE sku = ANY($1) ORDER BY sku FOR NO KEY UPDATE", &skus as _);
    let level = rows.map(|row| {
        (row.sku, Level { on_hand: row.on_hand, reserved: row.reserved, policy: row.policy, version: row.version })
    });
    Ok(level.fetch_all(tx.conn()).await?.into_iter().collect())
}

/// Locks by writing what is most likely to be saved: that the units are reserved, as far as there
/// are any. A lock and then an update would visit each row twice.
pub(crate) async fn lock_to_reserve(tx: &mut Tx, units: BTreeMap<&Sku, i64>) -> Result<Shelves> {
    let rows = sqlx::query!(
        r#"UPDATE stock SET (reserved_before, reserved, version)
               = (reserved, least(reserved + units, greatest(on_hand, reserved)), version + 1)
           FROM (SELECT unnest($1::text[]), unnest($2::bigint[])) AS wanted (sku, units) WHERE stock.sku = wanted.sku
           RETURNING stock.sku, on_hand, reserved_before AS "reserved_before!", reserved, version, policy"#,
        &column(units.keys(), |sku| *sku) as _,
        &column(units.values(), |units| *units),
    );
    let levels = rows.map(|row| {
        let written = Level { on_hand: row.on_hand, reserved: row.reserved, policy: row.policy, version: row.version };
        (row.sku, Level { reserved: row.reserved_before, version: row.version - 1, ..written }, written)
    });
    Ok(Shelves::written_ahead(levels.fetch_all(tx.conn()).await?))
}

/// Writes and publishes what has changed.
pub(crate) async fn save(tx: &mut Tx, shelves: &Shelves) -> Result<()> {
    let mut created = Vec::new();
    for (cause, sku, stored, now) in shelves.changes() {
        let (before, stock) = ((stored.version > 0).then(|| stored.of(sku)), now.of(sku));
        tx.publish_change(cause, STOCK_CHANGED, before.as_ref(), &stock);
        if before.as_ref().map(Stock::is_orderable) != Some(stock.is_orderable()) {
            tx.publish_change(cause, AVAILABILITY_CHANGED, before.as_ref(), &stock);
        }
        if before.is_none() {
            created.push(sku);
        }
    }
    if !created.is_empty() {
        sqlx::query!(
            "INSERT INTO stock (sku, on_hand, reserved, version) SELECT unnest($1::text[]), 0, 0, 0",
            &created as _
        )
        .execute(tx.conn())
        .await?;
    }
    let changed: Vec<_> = shelves.unwritten().collect();
    if changed.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "UPDATE stock SET (on_hand, reserved, version, policy) = (new.on_hand, new.reserved, new.version, new.policy)
         FROM (SELECT unnest($1::text[]), unnest($2::bigint[]), unnest($3::bigint[]), unnest($4::bigint[]),
                      unnest($5::text[]))
             AS new (sku, on_hand, reserved, version, policy)
         WHERE stock.sku = new.sku",
        &column(&changed, |stock| &stock.sku) as _,
        &column(&changed, |stock| stock.on_hand),
        &column(&changed, |stock| stock.reserved),
        &column(&changed, |stock| stock.version),
        &column(&changed, |stock| stock.policy) as _,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// In the order of their SKUs.
pub(crate) async fn list(db: &Db, after: Option<&Sku>, limit: i64) -> Result<Vec<Stock>> {
    let stock = sqlx::query_as!(
        Stock,
        r#"SELECT sku, on_hand, reserved, on_hand - reserved AS "available!", policy, version
           FROM stock WHERE sku > $1 ORDER BY sku LIMIT $2"#,
        after.map_or("", |sku| sku),
        limit
    );
    Ok(stock.fetch_all(db).await?)
}

pub(crate) async fn find(db: &Db, sku: &Sku) -> Result<Option<Stock>> {
    let stock = sqlx::query_as!(
        Stock,
        r#"SELECT sku, on_hand, reserved, on_hand - reserved AS "available!", policy, version FROM stock WHERE sku = $1"#,
        sku as _
    );
    Ok(stock.fetch_optional(db).await?)
}
