//! What other modules may know of the warehouse.

use std::collections::BTreeMap;

use banyan_platform::api::Scan;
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
        /// Puts returned goods back on the shelves, once for each reference.
        fn restock(Restock) -> Answer<()>;
        /// Erases the address of an order's shipment, if it has one.
        fn forget(OrderId) -> Answer<()>;
        /// Sets what is on hand, as an import does.
        fn count(Count) -> Answer<Counted, NotCounted>;
        /// Every stock record, in the byte order of their SKUs.
        fn stock(Scan<Sku>) -> Answer<Vec<Stock>>;
        /// What the warehouse has done for each order that it has heard of, oldest first.
        fn holdings(Scan<OrderId>) -> Answer<Vec<Holding>>;
        /// The SKUs whose `reserved` is not the sum of what orders hold. It reads every reservation.
        fn miscounts(Scan<Sku>) -> Answer<Vec<Miscount>>;
    }
}

events! {
    in "warehouse";
    /// What is on hand or reserved has changed. One event may cover several orders.
    STOCK_CHANGED: Change<Stock> = "stock.changed", version 1;
    /// A SKU has sold out, can be ordered again, or has its first stock record. Far rarer than `stock.changed`.
    AVAILABILITY_CHANGED: Change<Stock> = "availability.changed", version 1;
    /// An order is ready to be picked.
    SHIPMENT_CREATED: Change<Shipment> = "shipment.created", version 1;
    /// A parcel has left.
    SHIPMENT_SHIPPED: Change<Shipment> = "shipment.shipped", version 1;
    /// A parcel has arrived.
    SHIPMENT_DELIVERED: Change<Shipment> = "shipment.delivered", version 1;
    /// A shipment was called off before it left.
    SHIPMENT_CANCELLED: Change<Shipment> = "shipment.cancelled", version 1;
}

// A reservation stores its fields in this order, without their names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Item {
    pub sku: Sku,
    pub quantity: Quantity,
}

/// Adds up the items of each SKU.
pub fn units_by_sku<'a>(items: impl IntoIterator<Item = &'a Item>) -> BTreeMap<&'a Sku, i64> {
    let mut units = BTreeMap::new();
    for item in items {
        *units.entry(&item.sku).or_insert(0) += item.quantity.get();
    }
    units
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
    /// On hand and not reserved. Below zero only if the policy is not `tracked`.
    pub available: i64,
    pub policy: Policy,
    pub version: i64,
}

entity!(Stock, key: sku, changes: [on_hand, reserved, available, policy]);

impl Stock {
    /// Whether an order for one unit would be accepted.
    pub fn is_orderable(&self) -> bool {
        self.available > 0 || self.policy != Policy::Tracked
    }
}

names! {
    #[derive(Default)]
    #[schema(as = StockPolicy)]
    pub enum Policy {
        /// Only what is available can be ordered.
        #[default]
        Tracked = "tracked",
        /// It never runs out, and shipping it leaves `on_hand` alone.
        Untracked = "untracked",
        /// It can always be ordered, and is shipped once it is on hand.
        Backordered = "backordered",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Restock {
    /// Names this delivery, such as `return` and its id. It stands in each SKU's history.
    pub reference: String,
    pub items: Vec<Item>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Count {
    pub sku: Sku,
    /// What is absent stays as it is.
    pub on_hand: Option<i64>,
    pub policy: Option<Policy>,
    /// Who counted, for the SKU's history.
    pub by: String,
    /// Answers as it would, and changes nothing.
    pub dry_run: bool,
}

names! {
    pub enum Counted {
        Created = "created",
        Changed = "changed",
        Unchanged = "unchanged",
    }
}

/// The count is below what is reserved.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct NotCounted {
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Holding {
    pub order_id: OrderId,
    /// What is held for the order or was shipped to it. Empty if it was refused or released.
    pub items: Vec<Item>,
    pub shipment: Option<ShipmentStatus>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Miscount {
    pub sku: Sku,
    pub reserved: i64,
    /// What orders hold.
    pub held: i64,
}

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
