//! Tax by destination and product class.

use banyan_platform::{Error, Result};
use banyan_types::{Country, Currency};
use serde::Deserialize;

use super::Destination;
use super::shares::{Percent, Shares};

/// Shipping is taxed as a product of this class.
pub(super) const SHIPPING_CLASS: &str = "shipping";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Tax {
    /// The currencies whose prices include tax. In the others it is added.
    included_in: Vec<Currency>,
    rates: Rates,
}

/// The most specific first.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Vec<Rate>")]
struct Rates(Vec<Rate>);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rate {
    country: Country,
    region: Option<String>,
    class: Option<String>,
    percent: Percent,
}

impl TryFrom<Vec<Rate>> for Rates {
    type Error = String;

    fn try_from(mut rates: Vec<Rate>) -> Result<Self, String> {
        let scope = |it: &Rate| (it.country, it.region.as_deref().map(str::to_ascii_uppercase), it.class.clone());
        rates.sort_by_cached_key(|rate| (rate.class.is_none(), rate.region.is_none(), scope(rate)));
        match rates.windows(2).find(|pair| scope(&pair[0]) == scope(&pair[1])) {
            Some(pair) => Err(format!("two tax rates for {} have the same region and class", pair[0].country)),
            None => Ok(Self(rates)),
        }
    }
}

impl Rate {
    fn covers(&self, to: &Destination) -> bool {
        let is_there = |region: &String| to.region.as_ref().is_some_and(|it| it.trim().eq_ignore_ascii_case(region));
        self.country == to.country && self.region.as_ref().is_none_or(is_there)
    }
}

impl Tax {
    /// Or a buyer could avoid a region's tax by not naming the region.
    pub(super) fn check_region(&self, to: &Destination, field: &str) -> Result<()> {
        let is_blank = to.region.as_ref().is_none_or(|region| region.trim().is_empty());
        if is_blank && self.rates.0.iter().any(|rate| rate.country == to.country && rate.region.is_some()) {
            let why = format!("is required, because tax in {} depends on it", to.country);
            return Err(Error::invalid(format!("{field}.region"), why));
        }
        Ok(())
    }

    pub(super) fn assess(&self, to: Option<&Destination>, currency: Currency) -> Assessment<'_> {
        let rates = self.rates.0.iter().filter(|rate| to.is_some_and(|to| rate.covers(to))).collect();
        Assessment { rates, by_percent: Vec::new(), is_included: self.included_in.contains(&currency), total: 0 }
    }
}

/// The tax on one order. It is rounded once for each percentage, as an invoice states it.
pub(super) struct Assessment<'a> {
    rates: Vec<&'a Rate>,
    by_percent: Vec<(Percent, Shares)>,
    pub is_included: bool,
    pub total: i64,
}

impl Assessment<'_> {
    /// Adds an amount to the order, and gives its share of the tax.
    pub(super) fn on(&mut self, amount: i64, class: Option<&str>) -> i64 {
        let rate = self.rates.iter().find(|rate| rate.class.is_none() || rate.class.as_deref() == class);
        let Some(&&Rate { percent, .. }) = rate else { return 0 };
        let index = self.by_percent.iter().position(|(known, _)| *known == percent).unwrap_or_else(|| {
            let whole = Percent::WHOLE + if self.is_included { percent.millionths() } else { 0 };
            self.by_percent.push((percent, Shares::new(percent.millionths(), whole)));
            self.by_percent.len() - 1
        });
        let share = self.by_percent[index].1.next(amount);
        self.total += share;
        share
    }
}
