//! The API and events of Banyan's storefront module.
