//! Turns events into deliveries. Only the types that some channel wants are followed.

use std::sync::Arc;

use banyan_orders_api::{CUSTOMER_ERASED, CustomerErased};
use banyan_platform::db::{Tx, column, json};
use banyan_platform::events::{Delivery, EventInfo, EventType, discard_parked};
use banyan_platform::{Result, Time, Wiring, now};
use banyan_types::OrderId;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::delivery::{DeliveryId, Outcome, Parcel};
use super::{Deliveries, store};

type Event = Delivery<Box<RawValue>>;

const OF_WAREHOUSE: &str = "deliveries-of-warehouse";
const OF_ORDERS: &str = "deliveries-of-orders";

/// Each module that publishes, the name of the subscription to it, and its events.
const SOURCES: [(&str, &str, &[EventInfo]); 5] = [
    ("catalog", "deliveries-of-catalog", banyan_catalog_api::EVENTS),
    ("warehouse", OF_WAREHOUSE, banyan_warehouse_api::EVENTS),
    ("payments", "deliveries-of-payments", banyan_payments_api::EVENTS),
    ("orders", OF_ORDERS, banyan_orders_api::EVENTS),
    ("storefront", "deliveries-of-storefront", banyan_storefront_api::EVENTS),
];

pub(crate) fn event_types() -> impl Iterator<Item = &'static str> {
    SOURCES.into_iter().flat_map(|(_, _, events)| events).map(|event| event.name)
}

pub(super) fn subscribe(wiring: &mut Wiring, deliveries: &Arc<Deliveries>) -> anyhow::Result<()> {
    let is_wanted = |name| name == CUSTOMER_ERASED.name || deliveries.channels.iter().any(|it| it.types.contains(name));
    for (source, subscription, events) in SOURCES {
        let wanted = events.iter().filter(|event| is_wanted(event.name));
        let types: Vec<_> = wanted.map(|event| EventType::new(source, event.name, event.version)).collect();
        if !types.is_empty() {
            wiring.subscribes_from_now(subscription, &types, Arc::clone(deliveries), take_in)?;
        }
    }
    Ok(())
}

async fn take_in(deliveries: &Arc<Deliveries>, tx: &mut Tx, events: Vec<Event>) -> Result<()> {
    let (schedule, now) = (deliveries.schedule, now());
    let (mut parcels, mut stale) = (Vec::new(), Vec::new());
    for event in &events {
        for channel in deliveries.channels.iter().filter(|channel| channel.types.contains(event.kind)) {
            let parcel = parcel(event);
            // What a subscription missed while it was off for weeks is sent only if staff replay it.
            if event.time + schedule.patience < now {
                let why = "not sent, as the event was older than retry_hours when it came".to_owned();
                stale.push(schedule.after(&parcel, Outcome::Refused(why), now));
            }
            parcels.push((&*channel.name, parcel));
        }
    }
    store::add(tx, &parcels).await?;
    if !stale.is_empty() {
        store::record(tx.conn(), &stale).await?;
    }
    for event in events.iter().filter(|event| event.kind == CUSTOMER_ERASED.name) {
        let CustomerErased { order_ids, .. } = serde_json::from_str(event.data.get())?;
        store::erase(tx, &order_ids).await?;
        let subjects = column(&order_ids, ToString::to_string);
        discard_parked(tx, OF_ORDERS, &subjects, event.position).await?;
        discard_parked(tx, OF_WAREHOUSE, &subjects, i64::MAX).await?;
    }
    let deliveries = Arc::clone(deliveries);
    tx.after_commit(move || deliveries.hurry());
    Ok(())
}

fn parcel(event: &Event) -> Parcel {
    #[derive(Serialize)]
    struct Payload<'a> {
        r#type: &'a str,
        timestamp: Time,
        data: &'a RawValue,
    }
    Parcel {
        id: DeliveryId::generate(),
        event_id: event.id,
        event_type: event.kind.to_owned(),
        order_id: order_of(&event.data),
        payload: json(&Payload { r#type: event.kind, timestamp: event.time, data: &event.data }),
        failures: 0,
        queued_at: now(),
    }
}

/// The order that an event is about: itself, or the one that a shipment, payment or return belongs to.
fn order_of(data: &RawValue) -> Option<OrderId> {
    #[derive(Deserialize)]
    struct Data {
        state: State,
    }
    #[derive(Deserialize)]
    struct State {
        id: Option<OrderId>,
        order_id: Option<OrderId>,
    }
    let Data { state } = serde_json::from_str(data.get()).ok()?;
    state.order_id.or(state.id)
}
