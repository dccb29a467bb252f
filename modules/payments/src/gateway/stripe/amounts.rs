//! Stripe counts in ISO 4217 minor units, except in three currencies.

use banyan_types::{Currency, Money, MoneyError};

/// So many of Stripe's units make so many of ours.
fn ratio(currency: Currency) -> (i64, i64) {
    match currency.code() {
        "ISK" | "UGX" => (100, 1),
        "MGA" => (1, 100),
        _ => (1, 1),
    }
}

/// `None` if Stripe cannot be told this amount exactly. It is never rounded.
pub(super) fn to_stripe(money: Money) -> Option<i64> {
    let (theirs, ours) = ratio(money.currency());
    (money.amount() / ours).checked_mul(theirs).filter(|_| money.amount() % ours == 0)
}

pub(super) fn from_stripe(units: i64, currency: &str) -> Result<Money, MoneyError> {
    let currency = currency.to_uppercase().parse()?;
    let (theirs, ours) = ratio(currency);
    Money::new((units / theirs).checked_mul(ours).ok_or(MoneyError::Overflow)?, currency)
}
