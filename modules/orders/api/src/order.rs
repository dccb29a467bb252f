use std::sync::Arc;

use banyan_platform::{Time, entity};
use banyan_types::{Address, CustomerId, Money, OrderId, Quantity, Sku, Title, names, text};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Email, OrderNumber};

text! {
    /// What a buyer types to get a discount. Case does not matter.
    pub DiscountCode, 1..=64
}

text! {
    /// Names a way of shipping, such as `express`.
    pub ShippingMethod, 1..=64
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Order {
    pub id: OrderId,
    pub number: OrderNumber,
    pub status: OrderStatus,
    /// Why it was rejected.
    pub reason: Option<Reason>,
    pub customer_id: CustomerId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub email: Option<Email>,
    /// The lines at their unit prices.
    pub subtotal: Money,
    pub discount: Money,
    pub shipping: Money,
    /// On the lines and on shipping.
    pub tax: Money,
    /// Whether `tax` is part of the prices. If not, it is added to them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tax_included: bool,
    /// What is charged: `subtotal - discount + shipping`, and `tax` unless it is included.
    pub total: Money,
    /// What returns have given back. A cancellation does not count.
    pub refunded: Money,
    /// Its payment could not be captured, and staff have collected the money another way or given it up.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub settled_by_staff: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub discount_code: Option<DiscountCode>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shipping_method: Option<ShippingMethod>,
    #[schema(value_type = Vec<Line>)]
    pub lines: Arc<[Line]>,
    pub shipping_address: Arc<Address>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    pub version: i64,
}

entity!(Order, key: id, changes: [status, reason, refunded]);

/// A product, with the title and price that it had when it was ordered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Line {
    pub sku: Sku,
    pub title: Title,
    pub quantity: Quantity,
    pub unit_price: Money,
    /// The whole line's share of the discount. Absent if it is zero.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub discount: Option<Money>,
    /// The whole line's share of the tax. Absent if it is zero.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tax: Option<Money>,
}

names! {
    pub enum OrderStatus {
        Pending = "pending",
        RequiresAction = "requires_action",
        Confirmed = "confirmed",
        Rejected = "rejected",
        Cancelling = "cancelling",
        Cancelled = "cancelled",
        Shipped = "shipped",
        Delivered = "delivered",
    }
}

names! {
    pub enum Reason {
        OutOfStock = "out_of_stock",
        PaymentDeclined = "payment_declined",
        TimedOut = "timed_out",
    }
}
