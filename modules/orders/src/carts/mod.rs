//! Carts: lines that a buyer gathers before ordering. A cart holds no stock and no price.

pub(crate) mod routes;
mod store;

use banyan_platform::http::IfMatch;
use banyan_platform::{Error, Result, Time};
use banyan_types::{Currency, CustomerId, OrderId, Quantity, Sku, id};
use serde::Serialize;
use utoipa::ToSchema;

pub(crate) use self::store::{Locked, drop_all_of, drop_expired};
use crate::pricing::{BasketLine, MAX_LINES};

id! {
    /// Names a cart.
    pub(crate) CartId
}

#[derive(Clone, Debug, Serialize, ToSchema)]
struct Cart {
    id: CartId,
    customer_id: CustomerId,
    currency: Currency,
    /// One for each SKU, in the order in which they were added.
    lines: Vec<BasketLine>,
    /// Set once it is checked out. If that order is rejected, the cart is open again.
    order_id: Option<OrderId>,
    /// Each change puts this off.
    #[schema(value_type = String, format = DateTime)]
    expires_at: Time,
    version: i64,
}

/// The cart that an order is placed from, as it was when its lines were read.
pub(crate) struct CartClaim {
    pub id: CartId,
    version: i64,
    if_match: IfMatch,
}

impl Cart {
    fn check_open(&self, if_match: &IfMatch) -> Result<()> {
        match self.order_id {
            Some(order) => Err(Error::conflict(format!("the cart has been checked out, as order {order}"))),
            None => if_match.check(Some(self.version)),
        }
    }

    fn add(&mut self, BasketLine { sku, quantity }: BasketLine) -> Result<()> {
        let held = self.lines.iter().find(|line| line.sku == sku).map_or(0, |line| line.quantity.get());
        let quantity = Quantity::try_from(held + quantity.get()).map_err(|why| Error::invalid("quantity", why))?;
        self.set(BasketLine { sku, quantity })
    }

    fn set(&mut self, new: BasketLine) -> Result<()> {
        match self.lines.iter().position(|line| line.sku == new.sku) {
            Some(index) => self.lines[index] = new,
            None if self.lines.len() < MAX_LINES => self.lines.push(new),
            None => return Err(Error::invalid("sku", format!("a cart holds at most {MAX_LINES} lines"))),
        }
        Ok(())
    }

    fn remove(&mut self, sku: &Sku) {
        self.lines.retain(|line| line.sku != *sku);
    }

    fn check_out(&mut self, claim: &CartClaim, order: OrderId) -> Result<()> {
        self.check_open(&claim.if_match)?;
        if self.version != claim.version {
            return Err(Error::conflict("the cart changed while it was being checked out"));
        }
        self.order_id = Some(order);
        Ok(())
    }
}
