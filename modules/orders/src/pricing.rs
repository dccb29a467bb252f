//! What a basket costs.

use std::collections::HashMap;
use std::sync::Arc;

use banyan_orders_api::Line;
use banyan_platform::{Error, Result};
use banyan_types::{Currency, Money, Quantity, Sku, Title};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(crate) const MAX_LINES: usize = 10_000;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct BasketLine {
    pub sku: Sku,
    pub quantity: Quantity,
}

/// A product as this module thinks of it.
#[derive(Clone, Debug)]
pub(crate) struct Snapshot {
    pub title: Title,
    pub prices: Vec<Money>,
}

/// For each SKU that was asked about: its snapshot, `None` if it is not for sale, or why neither is known.
pub(crate) type Snapshots = HashMap<Sku, Result<Option<Snapshot>>>;

pub(crate) struct Priced {
    pub lines: Arc<[Line]>,
    pub total: Money,
}

pub(crate) fn check_size(basket: &[BasketLine]) -> Result<()> {
    match basket.len() {
        1..=MAX_LINES => Ok(()),
        _ => Err(Error::invalid("lines", format!("must number from 1 to {MAX_LINES}"))),
    }
}

pub(crate) fn price(basket: &[BasketLine], currency: Currency, snapshots: &Snapshots) -> Result<Priced> {
    let mut total = Money::zero(currency);
    let mut lines = Vec::with_capacity(basket.len());
    for (index, BasketLine { sku, quantity }) in basket.iter().enumerate() {
        let refuse = |field, why| Error::invalid(format!("lines[{index}].{field}"), why);
        let snapshot = snapshots[sku].as_ref().map_err(Clone::clone)?;
        let Snapshot { title, prices } =
            snapshot.as_ref().ok_or_else(|| refuse("sku", format!("{sku} is not for sale")))?;
        let price = prices.iter().find(|price| price.currency() == currency);
        let unit_price = *price.ok_or_else(|| refuse("sku", format!("{sku} has no price in {currency}")))?;
        total = (unit_price.times(*quantity).and_then(|cost| total.plus(cost)))
            .map_err(|error| refuse("quantity", format!("the total {error}")))?;
        lines.push(Line {
            sku: sku.clone(),
            title: title.clone(),
            quantity: *quantity,
            unit_price,
            discount: None,
            tax: None,
        });
    }
    Ok(Priced { lines: lines.into(), total })
}
