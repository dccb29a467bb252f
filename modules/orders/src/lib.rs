//! Orders: takes an order at the catalog's prices, and sees it through the warehouse and payments.

mod catalog;
mod checkout;
mod desk;
mod history;
mod news;
mod order;
mod placement;
mod pricing;
mod routes;
mod store;
mod watchers;

use std::sync::Arc;

use async_trait::async_trait;
use banyan_orders_api::{EVENTS, NoSuchOrder, Order, OrdersApi};
use banyan_payments_api::PAYMENT_SETTLED;
use banyan_platform::api::{Answer, Answers, Batch, Scan, one_by_one};
use banyan_platform::batch::Batcher;
use banyan_platform::http::Access;
use banyan_platform::saga::Sagas;
use banyan_platform::{Module, Result, Traced, Wiring};
use banyan_types::OrderId;
use banyan_warehouse_api::{SHIPMENT_DELIVERED, SHIPMENT_SHIPPED};
use tokio_util::sync::CancellationToken;

use crate::catalog::Catalog;
use crate::checkout::CheckoutSaga;
use crate::desk::Desk;
use crate::order::{Aggregate, Reply};
use crate::placement::{Placement, Placer};
use crate::store::Store;

pub const MODULE: Module = Module { name: "orders", migrations: &banyan_migrations::ORDERS, wire };

struct Orders {
    desk: Desk,
    place: Batcher<Traced<Placement>, Result<Reply>>,
    find: Batcher<OrderId, Option<Aggregate>>,
    draining: CancellationToken,
}

fn wire(wiring: &mut Wiring) -> anyhow::Result<()> {
    let store = Store { db: wiring.db(), watchers: Arc::default() };
    let saga = CheckoutSaga::new(store.clone(), wiring.calls()?, wiring.calls()?, wiring.settings()?);
    let desk = Desk { store, sagas: Sagas::new(saga, wiring) };
    let placer = Placer { desk: desk.clone(), catalog: Catalog(wiring.calls()?) };
    let orders = Arc::new(Orders {
        place: Batcher::new(placer, Placer::place).weighing(|placement| placement.request.lines.len()),
        find: Batcher::new(desk.store.clone(), Store::find),
        desk: desk.clone(),
        draining: wiring.draining(),
    });

    wiring.publishes(EVENTS);
    wiring.subscribes("orders.shipments", &[SHIPMENT_SHIPPED, SHIPMENT_DELIVERED], desk.clone(), news::shipments)?;
    wiring.subscribes("orders.payments", &[PAYMENT_SETTLED], desk, news::payments)?;
    wiring.routes(Access::Customers, routes::customers().with_state(Arc::clone(&orders)));
    wiring.routes(Access::Staff, routes::staff().with_state(Arc::clone(&orders)));
    wiring.serves::<dyn OrdersApi>(orders);
    Ok(())
}

#[async_trait]
impl OrdersApi for Orders {
    async fn orders(&self, batch: Batch<OrderId>) -> Answers<Order, NoSuchOrder> {
        let found = self.find.submit_all(batch.into_iter().map(|id| id.item)).await.into_iter();
        found
            .map(|found| found.map_or_else(Answer::from, |it| it.map(|it| it.order).ok_or(NoSuchOrder {}).into()))
            .collect()
    }

    async fn list(&self, batch: Batch<Scan<OrderId>>) -> Answers<Vec<Order>> {
        one_by_one(batch, |scan| async move {
            let found = self.desk.store.oldest(scan.after.unwrap_or(OrderId::FIRST), scan.rows()).await?;
            Ok(found.into_iter().map(|it| it.order).collect())
        })
        .await
    }
}
