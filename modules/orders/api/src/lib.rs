//! What other modules may know of orders.

use std::sync::Arc;

use banyan_platform::events::Change;
use banyan_platform::{Time, api, entity, events};
use banyan_types::{Address, CustomerId, Money, OrderId, Quantity, Sku, Title, names};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

api! {
    /// Orders as they stand.
    pub trait OrdersApi in "orders" {
        /// One order, by its id.
        fn orders(OrderId) -> Answer<Order, NoSuchOrder>;
    }
}

events! {
    in "orders";
    /// An order was accepted, and its checkout begins.
    ORDER_PLACED: Change<Order> = "order.placed", version 1;
    /// The buyer must act before the payment can go on.
    ORDER_REQUIRES_ACTION: Change<Order> = "order.requires_action", version 1;
    /// An order that waited for its buyer is pending again.
    ORDER_RESUMED: Change<Order> = "order.resumed", version 1;
    /// Stock is held, the money is taken and the shipment is requested.
    ORDER_CONFIRMED: Change<Order> = "order.confirmed", version 1;
    /// Checkout failed, and the order holds no stock and no money.
    ORDER_REJECTED: Change<Order> = "order.rejected", version 1;
    /// Cancellation was asked for. Shipping may still win.
    ORDER_CANCELLING: Change<Order> = "order.cancelling", version 1;
    /// The order is cancelled, and holds no stock and no money.
    ORDER_CANCELLED: Change<Order> = "order.cancelled", version 1;
    /// The parcel has left.
    ORDER_SHIPPED: Change<Order> = "order.shipped", version 1;
    /// The parcel has arrived.
    ORDER_DELIVERED: Change<Order> = "order.delivered", version 1;
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Order {
    pub id: OrderId,
    pub status: OrderStatus,
    /// Why it was rejected.
    pub reason: Option<Reason>,
    pub customer_id: CustomerId,
    pub total: Money,
    #[schema(value_type = Vec<Line>)]
    pub lines: Arc<[Line]>,
    pub shipping_address: Arc<Address>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    pub version: i64,
}

entity!(Order, key: id, changes: [status, reason]);

/// A product, with the title and price that it had when it was ordered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Line {
    pub sku: Sku,
    pub title: Title,
    pub quantity: Quantity,
    pub unit_price: Money,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct NoSuchOrder {}
