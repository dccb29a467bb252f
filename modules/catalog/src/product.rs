//! The rules of a product.

use std::collections::HashSet;
use std::ops::Deref;

use banyan_catalog_api::{Clearable, Description, Fields, Label, Link, Product, Variant};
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
    image_url: Option<Link>,
    /// Chooses among the tax rates of a destination, such as `reduced`.
    tax_class: Option<Label>,
    weight_grams: Option<u32>,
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
        if self.sku.is_some_and(|given| given != sku) {
            return Err(Error::invalid("sku", "differs from the SKU in the path"));
        }
        let Self { title, prices, description, brand, category, variant, image_url, tax_class, weight_grams, .. } =
            self;
        let active = self.active.unwrap_or(true);
        checked(Product {
            prices,
            description,
            brand,
            category,
            variant,
            image_url,
            tax_class,
            weight_grams,
            active,
            ..blank(sku, title)
        })
    }
}

fn blank(sku: Sku, title: Title) -> Product {
    let (prices, description, brand, category, variant, image_url, tax_class, weight_grams, version) =
        Default::default();
    Product {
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
        active: true,
        version,
    }
}

fn checked(product: Product) -> Result<Product> {
    let mut currencies = HashSet::new();
    if let Some(index) = product.prices.iter().position(|price| !currencies.insert(price.currency())) {
        return Err(Error::invalid(format!("prices[{index}].currency"), "has a price already"));
    }
    if product.variant.as_ref().is_some_and(|variant| variant.options.len() > MAX_OPTIONS) {
        return Err(Error::invalid("variant.options", format!("must be at most {MAX_OPTIONS}")));
    }
    Ok(product)
}

/// The product as it is with those fields set.
pub(crate) fn patched(sku: &Sku, current: Option<&Product>, fields: &Fields) -> Result<Product> {
    let new = || Some(blank(sku.clone(), fields.title.clone()?));
    let mut product =
        current.cloned().or_else(new).ok_or_else(|| Error::invalid("title", "a new product needs one"))?;
    let clears = |field| fields.clear.contains(&field);
    set_text(&mut product.description, &fields.description, clears(Clearable::Description));
    set_text(&mut product.brand, &fields.brand, clears(Clearable::Brand));
    set_text(&mut product.category, &fields.category, clears(Clearable::Category));
    set_text(&mut product.image_url, &fields.image_url, clears(Clearable::ImageUrl));
    set_text(&mut product.tax_class, &fields.tax_class, clears(Clearable::TaxClass));
    set(&mut product.variant, &fields.variant, clears(Clearable::Variant));
    set(&mut product.weight_grams, &fields.weight_grams, clears(Clearable::WeightGrams));
    product.title = fields.title.clone().unwrap_or(product.title);
    product.active = fields.active.unwrap_or(product.active);
    product.prices.retain(|price| !fields.clear_prices.contains(&price.currency()));
    for price in &fields.prices {
        match product.prices.iter_mut().find(|old| old.currency() == price.currency()) {
            Some(old) => *old = *price,
            None => product.prices.push(*price),
        }
    }
    checked(product)
}

fn set<T: Clone>(field: &mut Option<T>, given: &Option<T>, clear: bool) {
    if given.is_some() || clear {
        field.clone_from(given);
    }
}

fn set_text<T: Clone + Deref<Target = str>>(field: &mut Option<T>, given: &Option<T>, clear: bool) {
    set(field, given, clear && field.as_ref().is_some_and(|text| !text.is_empty()));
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
