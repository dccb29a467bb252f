//! What other modules may know of orders.

mod email;
mod number;
mod order;
mod returns;

use banyan_platform::api::Scan;
use banyan_platform::events::{Change, Keyed};
use banyan_platform::{api, events};
use banyan_types::{CustomerId, OrderId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use crate::email::Email;
pub use crate::number::{OrderNumber, first_id_at};
pub use crate::order::{DiscountCode, Line, Order, OrderStatus, Reason, ShippingMethod};
pub use crate::returns::{Note, Return, ReturnId, ReturnLine, ReturnStatus};

api! {
    /// Orders as they stand.
    pub trait OrdersApi in "orders" {
        /// One order, by its id.
        fn orders(OrderId) -> Answer<Order, NoSuchOrder>;
        /// Every order, oldest first.
        fn list(Scan<OrderId>) -> Answer<Vec<Order>>;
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
    /// Stock is held, the money is taken or authorized, and the shipment is requested.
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
    /// A return has raised the order's `refunded`.
    ORDER_REFUNDED: Change<Order> = "order.refunded", version 1;
    /// Someone has asked to send goods back.
    RETURN_REQUESTED: Change<Return> = "return.requested", version 1;
    /// The goods may be sent back.
    RETURN_APPROVED: Change<Return> = "return.approved", version 1;
    /// The goods will not be taken back.
    RETURN_REFUSED: Change<Return> = "return.refused", version 1;
    /// The goods are back, and their refund begins.
    RETURN_RECEIVED: Change<Return> = "return.received", version 1;
    /// The return's `amount` has gone back to the buyer.
    RETURN_REFUNDED: Change<Return> = "return.refunded", version 1;
    /// Forget all personal data of this customer and these orders. A customer with many orders takes several events.
    CUSTOMER_ERASED: CustomerErased = "customer.erased", version 1;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct NoSuchOrder {}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct CustomerErased {
    pub customer_id: CustomerId,
    pub order_ids: Vec<OrderId>,
}

impl Keyed for CustomerErased {
    fn key(&self) -> String {
        self.customer_id.to_string()
    }
}
