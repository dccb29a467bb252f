//! What others may know of the storefront: when a page that they have cached is out of date.

use std::collections::BTreeSet;

use banyan_platform::events;
use banyan_platform::events::Keyed;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

events! {
    in "storefront";
    /// Products have appeared in the storefront, changed there, or left it.
    LISTINGS_CHANGED: ListingsChanged = "listings.changed", version 1;
}

/// Names the groups and shelves that the products were in, and those that they are in now.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ListingsChanged {
    pub skus: BTreeSet<String>,
    pub variant_groups: BTreeSet<String>,
    pub shelves: BTreeSet<Shelf>,
}

impl Keyed for ListingsChanged {
    fn key(&self) -> String {
        "listings".to_owned()
    }
}

/// The products of a brand in a category. Null stands for any.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
pub struct Shelf {
    pub brand: Option<String>,
    pub category: Option<String>,
}

impl Shelf {
    /// This shelf and every wider one that holds it.
    pub fn and_wider(&self) -> BTreeSet<Self> {
        BTreeSet::from([self.clone(), self.of_any_brand(), self.of_any_category(), Self::default()])
    }

    pub fn of_any_brand(&self) -> Self {
        Self { brand: None, category: self.category.clone() }
    }

    pub fn of_any_category(&self) -> Self {
        Self { brand: self.brand.clone(), category: None }
    }
}
