//! What other modules may know of the warehouse.

use banyan_platform::events::Change;
use banyan_platform::{Time, api, entity, events};
use banyan_types::{Address, OrderId, Quantity, Sku, names, text};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

api! {
    /// Holds stock for orders and sends it out. An order's id makes each operation idempotent.
    pub trait WarehouseApi in "warehouse" {
        /// Holds stock for all of an order's lines, or for none.
        fn reserve(Reserve) -> Answer<(), NotReserved>;
        /// Asks for what an order holds to be shipped.
        fn request_shipment(RequestShipment) -> Answer<(), NotReserved>;
        /// Cancels the order's shipment and frees its stock. Requests for it that come later are refused.
        fn release(OrderId) -> Answer<(), AlreadyShipped>;
    }
}

events! {
    in "warehouse";
    /// What is on hand or reserved has changed. One event may cover several orders.
    STOCK_CHANGED: Change<Stock> = "stock.changed", version 1;
    /// An order is ready to be picked.
    SHIPMENT_CREATED: Change<Shipment> = "shipment.created", version 1;
    /// A parcel has left.
    SHIPMENT_SHIPPED: Change<Shipment> = "shipment.shipped", version 1;
    /// A parcel has arrived.
    SHIPMENT_DELIVERED: Change<Shipment> = "shipment.delivered", version 1;
    /// A shipment was called off before it left.
    SHIPMENT_CANCELLED: Change<Shipment> = "shipment.cancelled", version 1;
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Item {
    pub sku: Sku,
    pub quantity: Quantity,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Reserve {
    pub order_id: OrderId,
    /// A SKU may stand more than once.
    pub items: Vec<Item>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RequestShipment {
    pub order_id: OrderId,
    pub address: Address,
}

names! {
    /// Why an order holds no stock.
    pub enum NotReserved {
        OutOfStock = "out_of_stock",
        /// It was released, or never reserved.
        Released = "released",
    }
}

/// Too late: the parcel has left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct AlreadyShipped {}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Stock {
    pub sku: Sku,
    pub on_hand: i64,
    /// Held for orders that have not been shipped.
    pub reserved: i64,
    /// On hand and not reserved.
    pub available: i64,
    pub version: i64,
}

entity!(Stock, key: sku, changes: [on_hand, reserved, available]);

text! {
    /// What the carrier calls a parcel.
    pub TrackingNumber, 0..=255
}

names! {
    pub enum ShipmentStatus {
        Pending = "pending",
        Shipped = "shipped",
        Delivered = "delivered",
        Cancelled = "cancelled",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Shipment {
    /// An order has one shipment, which shares its id.
    pub id: OrderId,
    pub order_id: OrderId,
    pub status: ShipmentStatus,
    pub tracking_number: Option<TrackingNumber>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    pub version: i64,
}

entity!(Shipment, key: order_id, changes: [status, tracking_number]);
