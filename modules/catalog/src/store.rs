//! The `products` table.

use std::collections::{BTreeMap, HashMap};

use banyan_catalog_api::{Description, Label, Link, Offer, Product, Variant};
use banyan_platform::Result;
use banyan_platform::db::{Db, Tx, column, json};
use banyan_platform::http::fitting;
use banyan_types::{Money, Sku, Title};
use sqlx::PgExecutor;
use sqlx::types::Json;

use crate::product::Entry;

struct Row {
    sku: Sku,
    version: i64,
    active: bool,
    deleted: bool,
    title: Title,
    prices: Json<Vec<Money>>,
    brand: Option<Label>,
    category: Option<Label>,
    variant_group: Option<Sku>,
    variant_options: Option<Json<BTreeMap<Label, Label>>>,
    description: Option<Description>,
    image_url: Option<Link>,
    tax_class: Option<Label>,
    weight_grams: Option<i64>,
}

impl From<Row> for Entry {
    fn from(row: Row) -> Self {
        let Row { sku, version, active, title, brand, category, description, image_url, tax_class, .. } = row;
        let variant =
            row.variant_group.zip(row.variant_options).map(|(group, Json(options))| Variant { group, options });
        let (prices, weight_grams) = (row.prices.0, grams(row.weight_grams));
        let product = Product {
            sku,
            title,
            prices,
            description,
            brand,
            category,
            variant,
            image_url,
            tax_class,
            weight_grams,
            active,
            version,
        };
        Self { product, deleted: row.deleted }
    }
}

fn grams(stored: Option<i64>) -> Option<u32> {
    stored?.try_into().ok()
}

pub(crate) async fn entries(db: impl PgExecutor<'_>, skus: &[&Sku]) -> Result<HashMap<Sku, Entry>> {
    let rows = sqlx::query_as!(Row, "SELECT * FROM products WHERE sku = ANY($1)", skus as _).fetch_all(db).await?;
    Ok(rows.into_iter().map(|row| (row.sku.clone(), row.into())).collect())
}

pub(crate) async fn products(db: &Db, skus: &[Sku]) -> Result<Vec<Option<Product>>> {
    let entries = entries(db, &column(skus, |sku| sku)).await?;
    Ok(column(skus, |sku| entries.get(sku).and_then(Entry::live).cloned()))
}

/// Of those that are for sale.
pub(crate) async fn offers(db: &Db, skus: &[&Sku]) -> Result<Vec<(Sku, Offer)>> {
    let rows = sqlx::query!(
        "SELECT sku, title, prices, tax_class, weight_grams, version FROM products WHERE sku = ANY($1) AND active",
        skus as _
    );
    let offer = rows.map(|row| {
        let (prices, weight_grams) = (row.prices.0.into(), grams(row.weight_grams));
        (row.sku, Offer { title: row.title, prices, tax_class: row.tax_class, weight_grams, version: row.version })
    });
    Ok(offer.fetch_all(db).await?)
}

/// In the order of their SKUs. It also says if it has ended early, as it does where descriptions are very long.
pub(crate) async fn list(
    db: &Db,
    group: Option<&Sku>,
    inactive_too: bool,
    after: Option<&Sku>,
    limit: i64,
) -> Result<(Vec<Product>, bool)> {
    let sized = sqlx::query!(
        r#"SELECT sku AS "sku!: Sku", coalesce(octet_length(description), 0) AS "bytes!" FROM (
               (SELECT sku, description FROM products WHERE $4::text IS NULL AND active AND NOT deleted AND sku > $1
                ORDER BY sku LIMIT $3)
               UNION ALL
               (SELECT sku, description FROM products WHERE $4 IS NULL AND $2 AND NOT active AND NOT deleted AND sku > $1
                ORDER BY sku LIMIT $3)
               UNION ALL
               (SELECT sku, description FROM products WHERE variant_group = $4 AND (active OR $2) AND NOT deleted AND sku > $1
                ORDER BY sku LIMIT $3)) AS next
           ORDER BY sku LIMIT $3"#,
        after.map_or("", |sku| sku),
        inactive_too,
        limit,
        group as _
    );
    let sized = sized.fetch_all(db).await?;
    let skus = column(&sized[..fitting(sized.iter().map(|row| row.bytes))], |row| &row.sku);
    let mut entries = entries(db, &skus).await?;
    let is_shown = |entry: &Entry| !entry.deleted && (inactive_too || entry.product.active);
    let products = skus.iter().filter_map(|sku| entries.remove(sku)).filter(is_shown).map(|entry| entry.product);
    let products: Vec<_> = products.collect();
    // Products can be withdrawn between the two reads, and an empty page would end the list.
    if products.is_empty() && !skus.is_empty() {
        return Box::pin(list(db, group, inactive_too, after, limit)).await;
    }
    let is_cut = products.len() < sized.len();
    Ok((products, is_cut))
}

pub(crate) async fn save(tx: &mut Tx, entries: &[&Entry]) -> Result<()> {
    let products = column(entries, |entry| &entry.product);
    sqlx::query!(
        "INSERT INTO products (sku, version, active, deleted, title, prices, brand, category, variant_group,
                               variant_options, description, image_url, tax_class, weight_grams)
         SELECT unnest($1::text[]), unnest($2::bigint[]), unnest($3::bool[]), unnest($4::bool[]), unnest($5::text[]),
                unnest($6::text[]::json[]), unnest($7::text[]), unnest($8::text[]), unnest($9::text[]),
                unnest($10::text[]::json[]), unnest($11::text[]), unnest($12::text[]), unnest($13::text[]),
                unnest($14::bigint[])
         ON CONFLICT (sku) DO UPDATE
         SET (version, active, deleted, title, prices, brand, category, variant_group, variant_options, description,
              image_url, tax_class, weight_grams)
           = (excluded.version, excluded.active, excluded.deleted, excluded.title, excluded.prices, excluded.brand,
              excluded.category, excluded.variant_group, excluded.variant_options, excluded.description,
              excluded.image_url, excluded.tax_class, excluded.weight_grams)",
        &column(&products, |product| &product.sku) as _,
        &column(&products, |product| product.version),
        &column(&products, |product| product.active),
        &column(entries, |entry| entry.deleted),
        &column(&products, |product| &product.title) as _,
        &column(&products, |product| json(&product.prices)),
        &column(&products, |product| product.brand.as_ref()) as _,
        &column(&products, |product| product.category.as_ref()) as _,
        &column(&products, |product| product.variant.as_ref().map(|variant| &variant.group)) as _,
        &column(&products, |product| product.variant.as_ref().map(|variant| json(&variant.options))) as _,
        &column(&products, |product| product.description.as_ref()) as _,
        &column(&products, |product| product.image_url.as_ref()) as _,
        &column(&products, |product| product.tax_class.as_ref()) as _,
        &column(&products, |product| product.weight_grams.map(i64::from)) as _,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}
