//! Shipping methods, by destination and weight.

use banyan_orders_api::ShippingMethod;
use banyan_platform::{Error, Result};
use banyan_types::{Country, Currency, Money};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Of the rates of one method, the first that fits a parcel applies. With none, shipping is free everywhere.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub(crate) struct ShippingRates(Vec<Rate>);

/// Amounts are in the currency's minor units.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rate {
    method: ShippingMethod,
    currency: Currency,
    /// Without it, everywhere.
    countries: Option<Vec<Country>>,
    max_grams: Option<u32>,
    price: u32,
    /// Added for each kilogram that is begun.
    #[serde(default)]
    per_kg: u32,
    /// Nothing is charged for goods worth this much after their discount.
    free_from: Option<u32>,
}

#[derive(Clone, Copy)]
pub(super) struct Parcel {
    pub value: Money,
    pub grams: i64,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub(super) struct ShippingOption {
    pub method: ShippingMethod,
    pub price: Money,
}

impl Rate {
    fn fits(&self, parcel: Parcel, to: Country) -> bool {
        self.currency == parcel.value.currency()
            && self.countries.as_ref().is_none_or(|countries| countries.contains(&to))
            && self.max_grams.is_none_or(|most| parcel.grams <= most.into())
    }

    fn price(&self, parcel: Parcel) -> Result<Money> {
        if self.free_from.is_some_and(|least| parcel.value.amount() >= least.into()) {
            return Ok(Money::zero(self.currency));
        }
        let kilograms = parcel.grams.saturating_add(999) / 1000;
        let amount = kilograms.checked_mul(self.per_kg.into()).and_then(|it| it.checked_add(self.price.into()));
        Ok(Money::new(amount.ok_or_else(|| Error::invalid("lines", "weigh too much to ship"))?, self.currency)?)
    }
}

impl ShippingRates {
    /// Cheapest first.
    pub(super) fn options(&self, parcel: Parcel, to: Country) -> Result<Vec<ShippingOption>> {
        let mut options: Vec<ShippingOption> = Vec::new();
        for rate in self.0.iter().filter(|rate| rate.fits(parcel, to)) {
            if options.iter().all(|option| option.method != rate.method) {
                options.push(ShippingOption { method: rate.method.clone(), price: rate.price(parcel)? });
            }
        }
        if options.is_empty() && !self.0.is_empty() {
            let (grams, currency) = (parcel.grams, parcel.value.currency());
            return Err(Error::invalid("shipping_method", format!("none takes {grams} g to {to}, paid in {currency}")));
        }
        options.sort_by_key(|option| option.price.amount());
        Ok(options)
    }
}

pub(super) fn choose<'a>(
    options: &'a [ShippingOption],
    wanted: Option<&ShippingMethod>,
) -> Result<Option<&'a ShippingOption>> {
    let Some(wanted) = wanted else { return Ok(options.first()) };
    let chosen = options.iter().find(|option| option.method == *wanted);
    chosen
        .map(Some)
        .ok_or_else(|| Error::invalid("shipping_method", format!("{wanted} is not offered for this basket")))
}
