//! Turns events into deliveries. Only the types that some channel wants are followed.

use std::sync::Arc;

use banyan_orders_api::{CUSTOMER_ERASED, CustomerErased};
use banyan_platform::db::{Tx, json};
use banyan_platform::events::{Delivery, EventInfo, EventType};
use banyan_platform::{Result, Time, Wiring, now};
use banyan_types::OrderId;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::delivery::{DeliveryId, Parcel};
use super::{Deliveries, store};

type Event = Delivery<Box<RawValue>>;

/// Each module that publishes, the name of the subscription to it, and its events.
const SOURCES: [(&str, &str, &[EventInfo]); 4] = [
    ("catalog", "deliveries-of-catalog", banyan_catalog_api::EVENTS),
    ("warehouse", "deliveries-of-warehouse", banyan_warehouse_api::EVENTS),
    ("payments", "deliveries-of-payments", banyan_payments_api::EVENTS),
    ("orders", "deliveries-of-orders", banyan_orders_api::EVENTS),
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
    // A subscription that was switched off for weeks must not send what it missed.
    let oldest = now() - deliveries.schedule.patience;
    let mut parcels = Vec::new();
    for event in events.iter().filter(|event| event.time > oldest) {
        let channels = deliveries.channels.iter().filter(|channel| channel.types.contains(event.kind));
        parcels.extend(channels.map(|channel| (&*channel.name, parcel(event))));
    }
    store::add(tx, &parcels).await?;
    for event in events.iter().filter(|event| event.kind == CUSTOMER_ERASED.name) {
        store::erase(tx, &serde_json::from_str::<CustomerErased>(event.data.get())?.order_ids).await?;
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
