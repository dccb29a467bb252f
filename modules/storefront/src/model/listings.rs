//! Joins the two copies into what is shown, keeps count of it, and says what has changed.

use std::collections::BTreeMap;

use banyan_platform::db::{Tx, column};
use banyan_platform::{Result, Trace};
use banyan_storefront_api::{LISTINGS_CHANGED, ListingsChanged, Shelf};

struct Listing {
    sku: String,
    nth: i32,
    currency: String,
    brand: Option<String>,
    category: Option<String>,
    variant_group: Option<String>,
}

impl Listing {
    fn shelf(&self) -> Shelf {
        Shelf { brand: self.brand.clone(), category: self.category.clone() }
    }
}

/// Call it after changing either copy of these SKUs.
pub(super) async fn refresh(tx: &mut Tx, cause: Trace, skus: &[String]) -> Result<()> {
    if skus.is_empty() {
        return Ok(());
    }
    // Whichever copy commits second must see what the other wrote.
    tx.take_turn("listings").await?;
    let removed = sqlx::query_as!(
        Listing,
        "DELETE FROM listings WHERE sku = ANY($1) RETURNING sku, nth, currency, brand, category, variant_group",
        skus
    );
    let removed = removed.fetch_all(tx.conn()).await?;
    let added = list(tx, skus, &removed).await?;
    if removed.is_empty() && added.is_empty() {
        return Ok(());
    }
    tally(tx, &removed, &added).await?;

    let touched = || removed.iter().chain(&added);
    let changed = ListingsChanged {
        skus: touched().map(|listing| listing.sku.clone()).collect(),
        variant_groups: touched().filter_map(|listing| listing.variant_group.clone()).collect(),
        shelves: touched().map(Listing::shelf).collect(),
    };
    tx.publish(cause, LISTINGS_CHANGED, &changed);
    Ok(())
}

/// Adds the listings of these SKUs and returns them. Their siblings, old and new, learn who is next to them.
async fn list(tx: &mut Tx, skus: &[String], removed: &[Listing]) -> Result<Vec<Listing>> {
    let added = sqlx::query_as!(
        Listing,
        r#"WITH shown AS MATERIALIZED (
               SELECT sku, title_key, brand, category, variant_group, parsed -> 'prices' AS prices,
                      to_tsvector(language::regconfig, concat_ws(' ', parsed ->> 'title', brand, category, sku,
                          (SELECT string_agg(value, ' ') FROM jsonb_each_text(nullif(parsed #> '{variant,options}', 'null'))),
                          left(description, 1000))) AS words
               FROM (SELECT *, card::jsonb AS parsed FROM products WHERE sku = ANY($1) AND card IS NOT NULL
                         AND (SELECT orderable FROM stock WHERE stock.sku = products.sku) OFFSET 0) AS product),
           new AS (
               SELECT (price ->> 'amount')::bigint AS amount, NULL::bigint AS amount_below, NULL::bigint AS amount_above,
                      nth::int, price ->> 'currency' COLLATE "C" AS currency, sku, title_key COLLATE "C", brand COLLATE "C",
                      category COLLATE "C", variant_group COLLATE "C", words
               FROM shown, jsonb_array_elements(prices) WITH ORDINALITY AS prices (price, nth)),
           placed AS (
               SELECT *, lag(amount, 1, -1) OVER by_price AS below, lead(amount, 1, 9223372036854775807) OVER by_price AS above
               FROM (TABLE new UNION ALL
                     SELECT * FROM listings WHERE variant_group = ANY($2::text[] || ARRAY(SELECT variant_group FROM shown))) AS siblings
               WINDOW by_price AS (PARTITION BY variant_group, CASE WHEN variant_group IS NULL THEN sku END, currency, brand, category
                                   ORDER BY amount, sku)),
           told AS (
               UPDATE listings SET (amount_below, amount_above) = (below, above) FROM placed
               WHERE (listings.sku, listings.nth) = (placed.sku, placed.nth)
                 AND (placed.amount_below, placed.amount_above) <> (below, above))
           INSERT INTO listings
           SELECT amount, below, above, nth, currency, sku, title_key, brand, category, variant_group, words
           FROM placed WHERE amount_below IS NULL
           RETURNING sku, nth, currency, brand, category, variant_group"#,
        skus,
        &column(removed, |listing| listing.variant_group.as_deref()) as _,
    );
    Ok(added.fetch_all(tx.conn()).await?)
}

async fn tally(tx: &mut Tx, removed: &[Listing], added: &[Listing]) -> Result<()> {
    let mut steps = BTreeMap::<(&str, Shelf), i64>::new();
    for (listing, step) in removed.iter().map(|it| (it, -1)).chain(added.iter().map(|it| (it, 1))) {
        let any_currency = (listing.nth == 1).then_some("");
        for currency in any_currency.into_iter().chain([listing.currency.as_str()]) {
            for shelf in listing.shelf().and_wider() {
                *steps.entry((currency, shelf)).or_default() += step;
            }
        }
    }
    steps.retain(|_, step| *step != 0);
    sqlx::query!(
        "INSERT INTO tallies (currency, brand, category, count)
         SELECT unnest($1::text[]), unnest($2::text[]), unnest($3::text[]), unnest($4::bigint[])
         ON CONFLICT (currency, brand, category) DO UPDATE SET count = tallies.count + excluded.count",
        &column(steps.keys(), |(currency, _)| *currency) as _,
        &column(steps.keys(), |(_, shelf)| shelf.brand.as_deref().unwrap_or_default()) as _,
        &column(steps.keys(), |(_, shelf)| shelf.category.as_deref().unwrap_or_default()) as _,
        &column(steps.values(), |step| *step),
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}
