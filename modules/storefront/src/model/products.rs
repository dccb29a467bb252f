//! The copy of the catalog.

use std::sync::Arc;

use async_trait::async_trait;
use banyan_catalog_api::{CatalogApi, Product};
use banyan_platform::api::{Scan, only};
use banyan_platform::db::{Tx, column, json};
use banyan_platform::events::{Origin, ReadModel};
use banyan_platform::{Result, Trace, Traced};
use banyan_types::Sku;

use super::listings;
use crate::card::{Card, label_key, title_key};

pub(crate) struct Products {
    pub catalog: Arc<dyn CatalogApi>,
    pub language: String,
}

#[async_trait]
impl ReadModel for Products {
    type Key = Sku;
    type Entity = Product;

    async fn scan(&self, scan: Traced<Scan<Sku>>) -> Result<Vec<Product>> {
        only(self.catalog.products(vec![scan]).await).done()
    }

    async fn keys(&self, tx: &mut Tx, after: &str, limit: i64) -> Result<Vec<String>> {
        let keys = sqlx::query_scalar!("SELECT sku FROM products WHERE sku > $1 ORDER BY sku LIMIT $2", after, limit);
        Ok(keys.fetch_all(tx.conn()).await?)
    }

    async fn store(&self, tx: &mut Tx, cause: Trace, products: &[Product], origin: Origin) -> Result<()> {
        let cards = column(products, Card::of);
        // A row that is right already is not even locked, so a rebuild writes only what it mends.
        let changed = sqlx::query_scalar!(
            "INSERT INTO products (sku, version, card, description, title_key, brand, category, variant_group, language)
             SELECT new.*, $9::text
             FROM (SELECT unnest($1::text[]), unnest($2::bigint[]), unnest($3::text[]), unnest($4::text[]),
                          unnest($5::text[]), unnest($6::text[]), unnest($7::text[]), unnest($8::text[]))
                 AS new (sku, version, card, description)
             WHERE NOT EXISTS (SELECT FROM products AS old WHERE old.sku = new.sku AND CASE
                 WHEN $10 THEN old.version >= new.version
                 ELSE (old.version, old.card, old.description, old.language)
                     IS NOT DISTINCT FROM (new.version, new.card, new.description, $9) END)
             ON CONFLICT (sku) DO UPDATE SET version = excluded.version, card = excluded.card,
                 description = excluded.description, title_key = excluded.title_key, brand = excluded.brand,
                 category = excluded.category, variant_group = excluded.variant_group, language = excluded.language
             RETURNING sku",
            &column(products, |product| &product.sku) as _,
            &column(products, |product| product.version),
            &column(&cards, |card| card.as_ref().map(json)) as _,
            &column(products, |product| product.description.as_deref().filter(|_| product.active)) as _,
            &column(&cards, |card| Some(title_key(&card.as_ref()?.title))) as _,
            &column(&cards, |card| label_key(card.as_ref()?.brand.as_ref())) as _,
            &column(&cards, |card| label_key(card.as_ref()?.category.as_ref())) as _,
            &column(&cards, |card| card.as_ref()?.group()) as _,
            self.language,
            origin == Origin::Event,
        )
        .fetch_all(tx.conn())
        .await?;
        listings::refresh(tx, cause, &changed).await
    }

    async fn remove(&self, tx: &mut Tx, cause: Trace, skus: &[String]) -> Result<()> {
        sqlx::query!("DELETE FROM products WHERE sku = ANY($1)", skus).execute(tx.conn()).await?;
        listings::refresh(tx, cause, skus).await
    }
}
