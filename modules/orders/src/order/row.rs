//! How an order lies in the `orders` and `order_states` tables.

use std::sync::Arc;

use banyan_orders_api::{DiscountCode, Email, Line, Order, OrderNumber, OrderStatus, Reason, ShippingMethod};
use banyan_platform::db::column;
use banyan_platform::{Result, Time, Trace, Traced};
use banyan_types::{Address, Currency, CustomerId, Money, OrderId, Quantity, Sku, Title};
use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;

use super::{Aggregate, Happening, HistoryEntry, Standing};
use crate::checkout::Checkout;

pub(super) struct Row {
    pub id: OrderId,
    pub created_at: Time,
    pub total: i64,
    pub currency: Currency,
    pub customer_id: CustomerId,
    pub email: Option<Email>,
    pub shipping_address: Json<Arc<Address>>,
    pub lines: Json<Vec<StoredLine>>,
    pub charges: Option<Json<Charges>>,
    pub version: i64,
    pub refunded: i64,
    pub due_at: Option<Time>,
    pub status: OrderStatus,
    pub reason: Option<Reason>,
    pub saga: Option<Json<Traced<Checkout>>>,
    pub history: Json<Vec<StoredEntry>>,
}

// Lines and history are most of an order's bytes, so they are stored as JSON arrays, without field
// names. A new field goes last, with a default.

/// SKU, title and quantity; then unit price, discount and tax, in minor units.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct StoredLine(pub Sku, Title, Quantity, i64, i64, i64);

impl StoredLine {
    pub(super) fn of(line: &Line) -> Self {
        let [discount, tax] = [line.discount, line.tax].map(|share| share.map_or(0, Money::amount));
        Self(line.sku.clone(), line.title.clone(), line.quantity, line.unit_price.amount(), discount, tax)
    }

    fn into_line(self, currency: Currency) -> Result<Line> {
        let Self(sku, title, quantity, unit_price, discount, tax) = self;
        let share = |amount| (amount != 0).then(|| Money::new(amount, currency)).transpose();
        let unit_price = Money::new(unit_price, currency)?;
        Ok(Line { sku, title, quantity, unit_price, discount: share(discount)?, tax: share(tax)? })
    }
}

/// When, in microseconds after the entry before it, or after 1970; what; by whom; and any detail.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct StoredEntry(
    i64,
    Happening,
    Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")] Option<String>,
);

impl StoredEntry {
    pub(super) fn of(history: &[HistoryEntry]) -> Vec<Self> {
        let mut before = 0;
        column(history, |entry| {
            let at = entry.at.timestamp_micros();
            Self(at - std::mem::replace(&mut before, at), entry.what, entry.by.clone(), entry.detail.clone())
        })
    }

    fn into_history(entries: Vec<Self>) -> Vec<HistoryEntry> {
        let mut at = Time::UNIX_EPOCH;
        let entry = |Self(micros, what, by, detail)| {
            at += TimeDelta::microseconds(micros);
            HistoryEntry { at, what, by, detail }
        };
        entries.into_iter().map(entry).collect()
    }
}

/// What stands between an order's lines and its total, in minor units.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Charges {
    discount: i64,
    shipping: i64,
    tax: i64,
    tax_included: bool,
    discount_code: Option<DiscountCode>,
    shipping_method: Option<ShippingMethod>,
}

impl Charges {
    pub(super) fn of(order: &Order) -> Option<Self> {
        let charges = Self {
            discount: order.discount.amount(),
            shipping: order.shipping.amount(),
            tax: order.tax.amount(),
            tax_included: order.tax_included,
            discount_code: order.discount_code.clone(),
            shipping_method: order.shipping_method.clone(),
        };
        (charges != Self::default()).then_some(charges)
    }
}

impl Row {
    pub(super) fn into_aggregate(self) -> Result<Aggregate> {
        let (money, charges) = (|amount| Money::new(amount, self.currency), self.charges.unwrap_or_default().0);
        let added = charges.shipping + if charges.tax_included { 0 } else { charges.tax };
        let lines = self.lines.0.into_iter().map(|line| line.into_line(self.currency)).collect::<Result<_>>()?;
        let history = StoredEntry::into_history(self.history.0);
        let order = Order {
            id: self.id,
            number: OrderNumber::of(self.id),
            status: self.status,
            reason: self.reason,
            customer_id: self.customer_id,
            email: self.email,
            subtotal: money(self.total - added + charges.discount)?,
            discount: money(charges.discount)?,
            shipping: money(charges.shipping)?,
            tax: money(charges.tax)?,
            tax_included: charges.tax_included,
            total: money(self.total)?,
            refunded: money(self.refunded)?,
            settled_by_staff: history.iter().any(|entry| entry.what == Happening::Settled),
            discount_code: charges.discount_code,
            shipping_method: charges.shipping_method,
            lines,
            shipping_address: self.shipping_address.0,
            created_at: self.created_at,
            version: self.version,
        };
        let (cause, mut checkout) =
            self.saga.map_or_else(|| (Trace::start(), None), |Json(it)| (it.trace, Some(it.item)));
        checkout.iter_mut().for_each(|checkout| checkout.progress.due_at = self.due_at);
        Ok(Aggregate { stored: Standing::of(&order), order, checkout, history, cause })
    }
}
