//! What a buyer asks of a listing.

use banyan_catalog_api::Label;
use banyan_platform::{Error, Result};
use banyan_storefront_api::Shelf;
use banyan_types::{Currency, names, text};
use serde::Deserialize;
use utoipa::IntoParams;

use crate::card::label_key;

text!(pub(crate) Words, 0..=500);

names! {
    #[derive(Default)]
    pub(crate) enum Sort {
        #[default]
        Title = "title",
        Cheapest = "price",
        Dearest = "-price",
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Browse {
    #[param(inline)]
    brand: Option<Label>,
    #[param(inline)]
    category: Option<Label>,
    /// Words to find. `"a phrase"`, `or` and `-word` work as in a web search.
    #[param(inline)]
    q: Option<Words>,
    /// Only products priced in it. Needed to filter or sort by price.
    #[param(inline)]
    currency: Option<Currency>,
    /// In minor units, inclusive.
    min_price: Option<i64>,
    /// In minor units, inclusive.
    max_price: Option<i64>,
    #[serde(default)]
    #[param(inline)]
    pub sort: Sort,
    /// One item for each variant group: its first variant that matches, with all of its `variants`.
    #[serde(default)]
    pub grouped: bool,
    /// Adds `counts`.
    #[serde(default)]
    pub counts: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Filter {
    pub shelf: Shelf,
    pub currency: Option<Currency>,
    pub min_price: Option<i64>,
    pub max_price: Option<i64>,
    pub search: Option<String>,
}

impl Browse {
    pub(crate) fn filter(&self) -> Result<Filter> {
        let Self { currency, min_price, max_price, .. } = *self;
        if currency.is_none() && (min_price.or(max_price).is_some() || self.sort != Sort::Title) {
            return Err(Error::invalid("currency", "is required to filter or sort by price"));
        }
        if min_price.zip(max_price).is_some_and(|(min, max)| min > max) {
            return Err(Error::invalid("min_price", "must not be above max_price"));
        }
        let key = |label: &Option<Label>| label_key(label.as_ref()).map(str::to_owned);
        let shelf = Shelf { brand: key(&self.brand), category: key(&self.category) };
        let search = self.q.as_deref().map(str::trim).filter(|words| !words.is_empty()).map(str::to_owned);
        Ok(Filter { shelf, currency, min_price, max_price, search })
    }
}
