//! The read model: a copy of the catalog, a copy of what can be ordered, and the listings that join them.

mod availability;
mod listings;
mod products;

pub(crate) use self::availability::Availability;
pub(crate) use self::products::Products;
