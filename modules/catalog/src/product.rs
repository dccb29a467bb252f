//! The rules of a product.

use std::collections::HashSet;

use banyan_catalog_api::{Description, Label, Product, Variant};
use banyan_platform::{Error, Result};
use banyan_types::{Money, Sku, Title};
use serde::Deserialize;
use utoipa::ToSchema;

const MAX_OPTIONS: usize = 50;

/// A product as staff write it.
#[derive(Clone, Debug, Deserialize, ToSchema)]
pub(crate) struct ProductDraft {
    title: Title,
    /// At most one in each currency.
    prices: Vec<Money>,
    description: Option<Description>,
    brand: Option<Label>,
    category: Option<Label>,
    variant: Option<Variant>,
    /// True if absent.
    active: Option<bool>,
    /// Allowed so that a product that was read can be sent back. It must be the path's.
    sku: Option<Sku>,
    /// Allowed for the same reason, and ignored: `If-Match` guards an edit.
    #[expect(dead_code, reason = "accepted and ignored")]
    version: Option<i64>,
}

impl ProductDraft {
    /// The product is not yet in the catalog, so its version is 0.
    pub(crate) fn into_product(self, sku: Sku) -> Result<Product> {
        let Self { title, prices, description, brand, category, variant, active, .. } = self;
        if self.sku.is_some_and(|given| given != sku) {
            return Err(Error::invalid("sku", "differs from the SKU in the path"));
        }
        let mut currencies = HashSet::new();
        if let Some(index) = prices.iter().position(|price| !currencies.insert(price.currency())) {
            return Err(Error::invalid(format!("prices[{index}].currency"), "has a price already"));
        }
        if variant.as_ref().is_some_and(|variant| variant.options.len() > MAX_OPTIONS) {
            return Err(Error::invalid("variant.options", format!("must be at most {MAX_OPTIONS}")));
        }
        let active = active.unwrap_or(true);
        Ok(Product { sku, title, prices, description, brand, category, variant, active, version: 0 })
    }
}

/// A SKU that the catalog has, or once had.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub product: Product,
    pub deleted: bool,
}

impl Entry {
    pub(crate) fn live(&self) -> Option<&Product> {
        (!self.deleted).then_some(&self.product)
    }

    /// `None` if that would change nothing.
    pub(crate) fn put(current: Option<&Self>, product: Product) -> Option<Self> {
        let version = current.map_or(0, |entry| entry.product.version);
        let product = Product { version, ..product };
        let changes = current.and_then(Self::live) != Some(&product);
        changes.then(|| Self { product: Product { version: version + 1, ..product }, deleted: false })
    }

    /// `None` if it is gone already.
    pub(crate) fn delete(current: Option<&Self>) -> Option<Self> {
        let product = current?.live()?.clone();
        Some(Self { product: Product { active: false, version: product.version + 1, ..product }, deleted: true })
    }
}
