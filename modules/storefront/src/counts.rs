//! How many products each choice of a filter would show. Each filter is counted under all the others.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use banyan_platform::Result;
use banyan_platform::db::Tx;
use banyan_types::Currency;
use serde::Serialize;
use utoipa::ToSchema;

use crate::filter::Filter;

/// Where no tally is kept, counting stops after this many products.
const MOST_COUNTED: u16 = 1_000;
const MOST_VALUES: u16 = 100;

/// Each variant counts as a product.
#[derive(Serialize, ToSchema)]
#[schema(as = ListingCounts)]
pub(crate) struct Counts {
    total: Count,
    /// The 100 largest.
    brands: Vec<LabelCount>,
    /// The 100 largest.
    categories: Vec<LabelCount>,
    /// Empty unless a currency is given.
    prices: Vec<PriceCount>,
}

#[derive(Clone, Copy, Serialize, ToSchema)]
#[schema(as = ProductCount)]
struct Count {
    count: i64,
    /// If false, counting stopped early: there are at least this many, and other values may be missing.
    exact: bool,
}

#[derive(Serialize, ToSchema)]
struct LabelCount {
    value: String,
    #[serde(flatten)]
    count: Count,
}

#[derive(Serialize, ToSchema)]
struct PriceCount {
    min_price: i64,
    max_price: i64,
    #[serde(flatten)]
    count: Count,
}

pub(crate) async fn count(tx: &mut Tx, filter: &Filter) -> Result<Counts> {
    let mut samples = Samples(Vec::new());
    let mut counts = if filter.search.is_none() && filter.min_price.or(filter.max_price).is_none() {
        tallied(tx, filter).await?
    } else {
        let any_brand = Filter { shelf: filter.shelf.of_any_brand(), ..filter.clone() };
        let any_category = Filter { shelf: filter.shelf.of_any_category(), ..filter.clone() };
        let total = samples.of(tx, filter).await?.count_by(|_| Some(()));
        Counts {
            total: total.first().map_or(Count { count: 0, exact: true }, |((), count)| *count),
            brands: largest(samples.of(tx, &any_brand).await?.count_by(|it| it.brand.clone())),
            categories: largest(samples.of(tx, &any_category).await?.count_by(|it| it.category.clone())),
            prices: Vec::new(),
        }
    };
    if filter.currency.is_some() {
        let any_price = Filter { min_price: None, max_price: None, ..filter.clone() };
        let bands = samples.of(tx, &any_price).await?.count_by(|it| Some(price_band(it.amount))).into_iter();
        counts.prices =
            bands.map(|((min_price, max_price), count)| PriceCount { min_price, max_price, count }).collect();
    }
    Ok(counts)
}

async fn tallied(tx: &mut Tx, filter: &Filter) -> Result<Counts> {
    let rows = sqlx::query!(
        r#"SELECT of AS "of!", value AS "value!", count AS "count!" FROM (
               (SELECT 'total' AS of, brand AS value, count FROM tallies WHERE (currency, brand, category) = ($1, $2, $3))
               UNION ALL (SELECT 'brand', brand, count FROM tallies WHERE (currency, category) = ($1, $3)
                          AND brand <> '' AND count > 0 ORDER BY count DESC, brand LIMIT $4)
               UNION ALL (SELECT 'category', category, count FROM tallies WHERE (currency, brand) = ($1, $2)
                          AND category <> '' AND count > 0 ORDER BY count DESC, category LIMIT $4)) AS tallied"#,
        filter.currency.map_or("", Currency::code),
        filter.shelf.brand.as_deref().unwrap_or_default(),
        filter.shelf.category.as_deref().unwrap_or_default(),
        i64::from(MOST_VALUES),
    );
    let rows = rows.fetch_all(tx.conn()).await?;
    let exactly = |count| Count { count, exact: true };
    let of = |what: &'static str| rows.iter().filter(move |row| row.of == what);
    let labels = |what| largest(of(what).map(|row| (row.value.clone(), exactly(row.count))).collect());
    let total = exactly(of("total").map(|row| row.count).sum());
    Ok(Counts { total, brands: labels("brand"), categories: labels("category"), prices: Vec::new() })
}

fn largest(mut counts: Vec<(String, Count)>) -> Vec<LabelCount> {
    counts.sort_by_key(|(_, count)| Reverse(count.count));
    counts.into_iter().take(MOST_VALUES.into()).map(|(value, count)| LabelCount { value, count }).collect()
}

/// Bands start at 0, 1, 2, 5, 10, 20, 50 and so on, so they suit any currency.
fn price_band(amount: i64) -> (i64, i64) {
    let Some(digits) = amount.checked_ilog10() else { return (0, 0) };
    let unit = 10_i64.pow(digits);
    let (from, to) = match amount / unit {
        1 => (1, 2),
        2..5 => (2, 5),
        _ => (5, 10),
    };
    (from * unit, unit.checked_mul(to).map_or(i64::MAX, |next| next - 1))
}

struct Match {
    brand: Option<String>,
    category: Option<String>,
    amount: i64,
}

/// One match more than is counted, if there are that many.
struct Sample(Vec<Match>);

impl Sample {
    fn count_by<K: Ord>(&self, key: impl Fn(&Match) -> Option<K>) -> Vec<(K, Count)> {
        let exact = self.0.len() <= MOST_COUNTED.into();
        let mut counts = BTreeMap::new();
        for key in self.0.iter().take(MOST_COUNTED.into()).filter_map(key) {
            counts.entry(key).or_insert(Count { count: 0, exact }).count += 1;
        }
        counts.into_iter().collect()
    }
}

/// Leaving out a filter that is not set changes nothing, so most samples are asked for twice.
struct Samples(Vec<(Filter, Sample)>);

impl Samples {
    async fn of(&mut self, tx: &mut Tx, filter: &Filter) -> Result<&Sample> {
        let index = self.0.iter().position(|(taken, _)| taken == filter).unwrap_or(self.0.len());
        if index == self.0.len() {
            let matches = sqlx::query_as!(
                Match,
                r#"SELECT brand, category, amount AS "amount!" FROM matching($1, $2, $3, $4, $5, $6) LIMIT $7"#,
                filter.shelf.brand,
                filter.shelf.category,
                filter.currency as _,
                filter.min_price,
                filter.max_price,
                filter.search,
                i64::from(MOST_COUNTED) + 1,
            );
            self.0.push((filter.clone(), Sample(matches.fetch_all(tx.conn()).await?)));
        }
        Ok(&self.0[index].1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_amount_has_a_band() {
        let bands = [0, 1, 499, 500, 1999, i64::MAX].map(price_band);
        assert_eq!(bands, [(0, 0), (1, 1), (200, 499), (500, 999), (1000, 1999), (5 * 10_i64.pow(18), i64::MAX)]);
    }
}
