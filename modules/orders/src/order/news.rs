//! What other modules' events mean for an order.

use std::collections::HashMap;

use banyan_payments_api::Payment;
use banyan_platform::db::{Tx, column};
use banyan_platform::events::{Change, Delivery};
use banyan_platform::{Result, now};
use banyan_warehouse_api::{Shipment, ShipmentStatus};

use super::Desk;

pub(crate) async fn shipments(desk: &Desk, tx: &mut Tx, events: Vec<Delivery<Change<Shipment>>>) -> Result<()> {
    // An order takes one step a revision, so that it publishes `shipped` before `delivered`.
    for status in [ShipmentStatus::Shipped, ShipmentStatus::Delivered] {
        let events = events.iter().filter(|event| event.data.state.status == status);
        let by_order: HashMap<_, _> = events.map(|event| (event.data.state.order_id, event)).collect();
        let ids: Vec<_> = by_order.keys().copied().collect();
        desk.revise(tx, &ids, |it| {
            let event = by_order[&it.order.id];
            it.cause = event.trace;
            if status == ShipmentStatus::Shipped {
                it.shipped(event.time)
            } else {
                it.delivered(event.time)
            }
            Ok(())
        })
        .await?;
    }
    Ok(())
}

pub(crate) async fn payments(desk: &Desk, tx: &mut Tx, events: Vec<Delivery<Payment>>) -> Result<()> {
    desk.revise(tx, &column(&events, |event| event.data.order_id), |order| {
        order.hurry(now());
        Ok(())
    })
    .await
    .map(drop)
}
