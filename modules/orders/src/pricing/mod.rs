//! What a basket costs: one pure function, for quotes and orders alike.

mod discount;
pub(crate) mod quotes;
mod shares;
mod shipping;
mod tax;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use banyan_orders_api::{DiscountCode, Line, ShippingMethod};
use banyan_platform::{Error, Result, Time};
use banyan_types::{AddressExtra, Country, Currency, Money, MoneyError, Quantity, Sku, Title};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(crate) use self::discount::{Discount, Terms};
use self::shares::Shares;
pub(crate) use self::shares::portion;
pub(crate) use self::shipping::ShippingRates;
use self::shipping::{Parcel, ShippingOption};
pub(crate) use self::tax::Tax;

pub(crate) const MAX_LINES: usize = 10_000;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct BasketLine {
    pub sku: Sku,
    pub quantity: Quantity,
}

/// As much of an address as decides tax and shipping.
#[derive(Clone, Debug, Deserialize, ToSchema)]
pub(crate) struct Destination {
    pub country: Country,
    pub region: Option<AddressExtra>,
}

pub(crate) struct Basket<'a> {
    pub currency: Currency,
    pub lines: &'a [BasketLine],
    /// Without one there is no tax and no shipping.
    pub destination: Option<Destination>,
    /// What the request calls it.
    pub destination_field: &'static str,
    /// Without one, the cheapest.
    pub shipping_method: Option<&'a ShippingMethod>,
    pub discount: Option<&'a Discount>,
}

/// What the shop adds to its prices.
#[derive(Clone, Copy)]
pub(crate) struct Tariff<'a> {
    pub tax: &'a Tax,
    pub shipping: &'a ShippingRates,
}

/// A product as this module thinks of it.
#[derive(Clone, Debug)]
pub(crate) struct Snapshot {
    pub title: Title,
    pub prices: Arc<[Money]>,
    pub tax_class: Option<String>,
    pub grams: u32,
}

/// For each SKU that was asked about: its snapshot, `None` if it is not for sale, or why neither is known.
pub(crate) type Snapshots = HashMap<Sku, Result<Option<Snapshot>>>;

/// What an order for a basket would come to. The fields mean what an order's do.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub(crate) struct Quote {
    #[schema(value_type = Vec<Line>)]
    pub lines: Arc<[Line]>,
    pub subtotal: Money,
    pub discount: Money,
    pub shipping: Money,
    pub tax: Money,
    pub tax_included: bool,
    pub total: Money,
    pub discount_code: Option<DiscountCode>,
    pub shipping_method: Option<ShippingMethod>,
    /// Every way in which this basket can be sent, cheapest first.
    shipping_options: Vec<ShippingOption>,
}

pub(crate) fn check_size(basket: &[BasketLine]) -> Result<()> {
    match basket.len() {
        1..=MAX_LINES => Ok(()),
        _ => Err(Error::invalid("lines", format!("must number from 1 to {MAX_LINES}"))),
    }
}

/// The discount comes off the lines, shipping is priced on what is left, and both are then taxed.
pub(crate) fn price(basket: &Basket, snapshots: &Snapshots, tariff: Tariff, now: Time) -> Result<Quote> {
    let (currency, destination) = (basket.currency, basket.destination.as_ref());
    destination.map_or(Ok(()), |to| tariff.tax.check_region(to, basket.destination_field))?;
    let zero = Money::zero(currency);
    let (mut subtotal, mut grams, mut items) = (zero, 0_i64, Vec::with_capacity(basket.lines.len()));
    for (index, line) in basket.lines.iter().enumerate() {
        let (product, unit_price) = offer(&line.sku, currency, snapshots, format_args!("lines[{index}].sku"))?;
        let too_large = |error| Error::invalid(format!("lines[{index}].quantity"), format!("the total {error}"));
        let cost = unit_price.times(line.quantity).map_err(too_large)?;
        subtotal = subtotal.plus(cost).map_err(too_large)?;
        grams = grams.saturating_add(i64::from(product.grams) * line.quantity.get());
        items.push((line, product, unit_price, cost.amount()));
    }

    let discount = basket.discount.map_or(Ok(zero), |discount| discount.off(subtotal, now))?;
    let parcel = Parcel { value: subtotal.minus(discount)?, grams };
    let shipping_options = destination.map_or(Ok(Vec::new()), |to| tariff.shipping.options(parcel, to.country))?;
    let chosen = shipping::choose(&shipping_options, basket.shipping_method)?;
    let (shipping, shipping_method) = (chosen.map_or(zero, |it| it.price), chosen.map(|it| it.method.clone()));
    let too_large = |error: MoneyError| Error::invalid("lines", format!("the total {error}"));
    let before_tax = parcel.value.plus(shipping).map_err(too_large)?;

    let mut discounts = Shares::new(discount.amount(), subtotal.amount());
    let mut taxes = tariff.tax.assess(destination, currency);
    let share = |amount| Money::new(amount, currency).ok().filter(|share| !share.is_zero());
    let line = |(line, product, unit_price, cost): (&BasketLine, &Snapshot, Money, i64)| {
        let off = discounts.next(cost);
        let tax = share(taxes.on(cost - off, product.tax_class.as_deref()));
        let (sku, title) = (line.sku.clone(), product.title.clone());
        Line { sku, title, quantity: line.quantity, unit_price, discount: share(off), tax }
    };
    let lines = items.into_iter().map(line).collect();
    taxes.on(shipping.amount(), Some(tax::SHIPPING_CLASS));

    let (tax, tax_included) = (Money::new(taxes.total, currency)?, taxes.is_included);
    let total = if tax_included { before_tax } else { before_tax.plus(tax).map_err(too_large)? };
    let discount_code = basket.discount.map(|discount| discount.code.clone());
    Ok(Quote {
        lines,
        subtotal,
        discount,
        shipping,
        tax,
        tax_included,
        total,
        discount_code,
        shipping_method,
        shipping_options,
    })
}

/// A product and its price in a currency. A refusal names `field`.
pub(crate) fn offer<'a>(
    sku: &Sku,
    currency: Currency,
    snapshots: &'a Snapshots,
    field: std::fmt::Arguments,
) -> Result<(&'a Snapshot, Money)> {
    let product = snapshots[sku].as_ref().map_err(Clone::clone)?;
    let product = product.as_ref().ok_or_else(|| Error::invalid(field, format!("{sku} is not for sale")))?;
    let price = product.prices.iter().find(|price| price.currency() == currency);
    Ok((product, *price.ok_or_else(|| Error::invalid(field, format!("{sku} has no price in {currency}")))?))
}
