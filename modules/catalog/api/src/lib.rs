//! What other modules may know of the catalog.

use std::collections::BTreeMap;
use std::sync::Arc;

use banyan_platform::api::Scan;
use banyan_platform::events::Change;
use banyan_platform::{api, entity, events};
use banyan_types::{Currency, Money, Sku, Title, names, text};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

api! {
    /// Products and their prices.
    pub trait CatalogApi in "catalog" {
        /// What a product is called and what it costs, just now.
        query offers(Sku) -> Answer<Offer, NotForSale>;
        /// Every product, inactive ones too, in the byte order of their SKUs.
        fn products(Scan<Sku>) -> Answer<Vec<Product>>;
        /// Changes the fields that are given and no others, and creates the product if it is new.
        fn patch(Patch) -> Answer<Patched, NotPatched>;
    }
}

events! {
    in "catalog";
    /// A SKU has come into the catalog, or come back.
    PRODUCT_CREATED: Change<Product> = "product.created", version 1;
    /// A product was edited.
    PRODUCT_CHANGED: Change<Product> = "product.changed", version 1;
    /// A product was deleted. Its last state is inactive.
    PRODUCT_DELETED: Change<Product> = "product.deleted", version 1;
}

text! {
    /// A brand, a category, or the name or value of an option.
    pub Label, 0..=500
}

text! {
    /// The address of a picture.
    pub Link, 0..=4096
}

text! {
    /// Says more about a product.
    pub Description, 0..=1_000_000
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Product {
    pub sku: Sku,
    pub title: Title,
    /// At most one in each currency.
    pub prices: Vec<Money>,
    pub description: Option<Description>,
    pub brand: Option<Label>,
    pub category: Option<Label>,
    pub variant: Option<Variant>,
    pub image_url: Option<Link>,
    /// Chooses among the tax rates of a destination, such as `reduced`.
    pub tax_class: Option<Label>,
    pub weight_grams: Option<u32>,
    /// Only an active product is shown to buyers and can be ordered.
    pub active: bool,
    pub version: i64,
}

entity!(Product, key: sku, changes: [title, prices, description, brand, category, variant, image_url, tax_class, weight_grams, active]);

/// Makes a product one of several forms of the same thing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Variant {
    /// Shared by all the forms, such as `t-shirt`.
    pub group: Sku,
    /// What sets this one apart, such as `{"size": "M"}`.
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, Label>)]
    pub options: BTreeMap<Label, Label>,
}

/// As much of a product as it takes to sell it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Offer {
    pub title: Title,
    #[schema(value_type = Vec<Money>)]
    pub prices: Arc<[Money]>,
    pub tax_class: Option<Label>,
    pub weight_grams: Option<u32>,
    pub version: i64,
}

impl From<Product> for Offer {
    fn from(Product { title, prices, tax_class, weight_grams, version, .. }: Product) -> Self {
        Self { title, prices: prices.into(), tax_class, weight_grams, version }
    }
}

/// The SKU is unknown or inactive. Buyers are not told which.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct NotForSale {}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Patch {
    pub sku: Sku,
    pub fields: Fields,
    /// Answers as it would, and changes nothing.
    pub dry_run: bool,
}

/// What a patch sets. What is absent stays as it is, unless it is named in `clear`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Fields {
    pub title: Option<Title>,
    /// Prices in other currencies stay.
    pub prices: Vec<Money>,
    pub description: Option<Description>,
    pub brand: Option<Label>,
    pub category: Option<Label>,
    pub variant: Option<Variant>,
    pub image_url: Option<Link>,
    pub tax_class: Option<Label>,
    pub weight_grams: Option<u32>,
    pub active: Option<bool>,
    /// Text that is blank already stays as it is.
    pub clear: Vec<Clearable>,
    pub clear_prices: Vec<Currency>,
}

names! {
    pub enum Clearable {
        Description = "description",
        Brand = "brand",
        Category = "category",
        Variant = "variant",
        ImageUrl = "image_url",
        TaxClass = "tax_class",
        WeightGrams = "weight_grams",
    }
}

names! {
    pub enum Patched {
        Created = "created",
        Changed = "changed",
        Unchanged = "unchanged",
    }
}

/// The product would break a rule, such as being new and having no title.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct NotPatched {
    pub reason: String,
}
