//! What other modules may know of the catalog.

use std::collections::BTreeMap;

use banyan_platform::events::Change;
use banyan_platform::{api, entity, events};
use banyan_types::{Currency, Money, Sku, Title, text};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

api! {
    /// Products and their prices.
    pub trait CatalogApi in "catalog" {
        /// What a product is called and what it costs, just now.
        fn offers(Sku) -> Answer<Offer, NotForSale>;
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
    /// Only an active product is shown to buyers and can be ordered.
    pub active: bool,
    pub version: i64,
}

entity!(Product, key: sku, changes: [title, prices, description, brand, category, variant, active]);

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
    pub prices: Vec<Money>,
    pub version: i64,
}

impl Offer {
    pub fn price_in(&self, currency: Currency) -> Option<Money> {
        self.prices.iter().copied().find(|price| price.currency() == currency)
    }
}

/// The SKU is unknown or inactive. Buyers are not told which.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct NotForSale {}
