//! The values that every module shares. Each checks itself when it is made or parsed, so code
//! that holds one never checks it again.

mod address;
mod id;
mod money;
mod quantity;
mod text;

pub use address::{Address, AddressExtra, AddressLine, Country};
pub use id::OrderId;
pub use money::{Currency, Money, MoneyError};
pub use quantity::Quantity;
pub use text::{CustomerId, PaymentToken, Sku, TextError, Title, from_text};

/// What the macros of this crate need at their place of use.
#[doc(hidden)]
pub mod __private {
    pub use crate::text::check_text;
    pub use smol_str::SmolStr;
    pub use {serde, sqlx, uuid};
}
