//! Orders, with a row for each line.

use banyan_orders_api::{Line, Order};
use banyan_platform::{Result, Trace};
use banyan_types::Money;
use chrono::SecondsFormat;

use super::sheet::{Sheet, amount, optional};
use super::{Pages, Sources};

type Column<T> = (&'static str, fn(&T) -> String);

const OF_ORDER: [Column<Order>; 19] = [
    ("order_id", |order| order.id.to_string()),
    ("number", |order| order.number.to_string()),
    ("created_at", |order| order.created_at.to_rfc3339_opts(SecondsFormat::Secs, true)),
    ("status", |order| order.status.to_string()),
    ("reason", |order| optional(order.reason)),
    ("customer_id", |order| order.customer_id.to_string()),
    ("email", |order| optional(order.email.as_ref())),
    ("name", |order| order.shipping_address.name.to_string()),
    ("line1", |order| order.shipping_address.line1.to_string()),
    ("line2", |order| optional(order.shipping_address.line2.as_ref())),
    ("city", |order| order.shipping_address.city.to_string()),
    ("region", |order| optional(order.shipping_address.region.as_ref())),
    ("postal_code", |order| optional(order.shipping_address.postal_code.as_ref())),
    ("country", |order| order.shipping_address.country.to_string()),
    ("phone", |order| optional(order.shipping_address.phone.as_ref())),
    ("shipping_method", |order| optional(order.shipping_method.as_ref())),
    ("discount_code", |order| optional(order.discount_code.as_ref())),
    ("tax_included", |order| order.tax_included.to_string()),
    ("currency", |order| order.total.currency().to_string()),
];

/// On an order's first row alone, so that each column adds up.
const SUMS: [Column<Order>; 6] = [
    ("subtotal", |order| amount(order.subtotal)),
    ("discount", |order| amount(order.discount)),
    ("shipping", |order| amount(order.shipping)),
    ("tax", |order| amount(order.tax)),
    ("total", |order| amount(order.total)),
    ("refunded", |order| amount(order.refunded)),
];

const OF_LINE: [Column<Line>; 6] = [
    ("sku", |line| line.sku.to_string()),
    ("title", |line| line.title.to_string()),
    ("quantity", |line| line.quantity.get().to_string()),
    ("unit_price", |line| amount(line.unit_price)),
    ("line_discount", |line| amount(line.discount.unwrap_or(Money::zero(line.unit_price.currency())))),
    ("line_tax", |line| amount(line.tax.unwrap_or(Money::zero(line.unit_price.currency())))),
];

pub(super) async fn write(mut sheet: Sheet, Sources { orders, .. }: Sources, trace: Trace) -> Result<()> {
    sheet.row(OF_ORDER.iter().chain(&SUMS).map(|(name, _)| name).chain(OF_LINE.iter().map(|(name, _)| name)))?;
    let mut pages = Pages::by(|order: &Order| order.id, trace);
    while let Some(page) = pages.next(|scan| orders.list(scan)).await? {
        for order in &page {
            let (shared, mut sums) = (OF_ORDER.map(|(_, cell)| cell(order)), SUMS.map(|(_, cell)| cell(order)));
            for line in order.lines.iter() {
                sheet
                    .row(shared.iter().chain(&std::mem::take(&mut sums)).chain(&OF_LINE.map(|(_, cell)| cell(line))))?;
            }
        }
        sheet.flush().await?;
    }
    sheet.flush().await
}
