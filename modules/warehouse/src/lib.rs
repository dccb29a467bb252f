//! The warehouse: what is on the shelves, what is held for whom, and what has been sent.
//! It knows no other module.
//!
//! Every transaction locks reservations first, by order, and then stock, by SKU.

mod adjustments;
mod reservations;
mod routes;
mod shelves;
mod shipments;
mod stock;

use std::sync::Arc;

use async_trait::async_trait;
use banyan_platform::api::{Answers, Batch};
use banyan_platform::batch::Batcher;
use banyan_platform::db::Db;
use banyan_platform::http::Access;
use banyan_platform::{Module, Result, Traced, Wiring};
use banyan_types::OrderId;
use banyan_warehouse_api::{AlreadyShipped, EVENTS, NotReserved, RequestShipment, Reserve, WarehouseApi};

use crate::adjustments::{Adjust, Adjusted};
use crate::shipments::{Dispatch, Parcel};

pub const MODULE: Module = Module { name: "warehouse", migrations: &banyan_migrations::WAREHOUSE, wire };

struct Warehouse {
    db: Db,
    adjust: Batcher<Traced<Adjust>, Result<Adjusted>>,
    reserve: Batcher<Traced<Reserve>, Result<(), NotReserved>>,
    release: Batcher<Traced<OrderId>, Result<(), AlreadyShipped>>,
    request_shipment: Batcher<Traced<RequestShipment>, Result<(), NotReserved>>,
    dispatch: Batcher<Traced<Dispatch>, Result<Parcel>>,
}

fn wire(wiring: &mut Wiring) -> anyhow::Result<()> {
    let warehouse = Arc::new(Warehouse {
        db: wiring.db(),
        adjust: Batcher::new(wiring.db(), adjustments::adjust),
        reserve: Batcher::new(wiring.db(), reservations::reserve).weighing(|request| request.items.len()),
        release: Batcher::new(wiring.db(), reservations::release),
        request_shipment: Batcher::new(wiring.db(), shipments::request),
        dispatch: Batcher::new(wiring.db(), shipments::dispatch),
    });
    wiring.publishes(EVENTS);
    wiring.routes(Access::Staff, routes::staff().with_state(Arc::clone(&warehouse)));
    wiring.serves::<dyn WarehouseApi>(warehouse);
    Ok(())
}

#[async_trait]
impl WarehouseApi for Warehouse {
    async fn reserve(&self, batch: Batch<Reserve>) -> Answers<(), NotReserved> {
        self.reserve.answer(batch).await
    }

    async fn request_shipment(&self, batch: Batch<RequestShipment>) -> Answers<(), NotReserved> {
        self.request_shipment.answer(batch).await
    }

    async fn release(&self, batch: Batch<OrderId>) -> Answers<(), AlreadyShipped> {
        self.release.answer(batch).await
    }
}
