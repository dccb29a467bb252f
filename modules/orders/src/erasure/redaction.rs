//! What counts as personal data.

use std::sync::Arc;

use banyan_orders_api::{Order, Return};
use banyan_platform::Result;
use banyan_types::{Address, AddressLine};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::ErasureId;

/// The country and region stay, since they are why the tax was what it was.
pub(super) fn of_order(order: &mut Order, erasure: ErasureId) {
    let erased = || "erased".parse::<AddressLine>().expect("it is a line");
    order.customer_id = format!("erased_{}", erasure.0.simple()).parse().expect("it is short");
    order.email = None;
    order.shipping_address = Arc::new(Address {
        name: erased(),
        line1: erased(),
        line2: None,
        city: erased(),
        region: order.shipping_address.region.clone(),
        postal_code: None,
        country: order.shipping_address.country,
        phone: None,
    });
}

pub(super) fn of_event(kind: &str, data: &mut Value, erasure: ErasureId) -> Result<()> {
    match kind.split('.').nth(2) {
        Some("order") => edit(&mut data["state"], |order| of_order(order, erasure)),
        Some("return") => edit(&mut data["state"], |it: &mut Return| (it.reason, it.answer) = (None, None)),
        _ => Ok(()),
    }
}

fn edit<T: Serialize + DeserializeOwned>(state: &mut Value, change: impl FnOnce(&mut T)) -> Result<()> {
    let mut entity = serde_json::from_value(state.take())?;
    change(&mut entity);
    *state = serde_json::to_value(entity)?;
    Ok(())
}
