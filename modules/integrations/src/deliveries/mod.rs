//! Carries events to the outside, at least once. A subscription stores a delivery for each channel
//! that wants the event, and each channel has a courier of its own, so a dead one delays no other.

mod courier;
pub(crate) mod delivery;
mod intake;
mod routes;
mod store;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use banyan_platform::Wiring;
use banyan_platform::db::Db;
use banyan_platform::http::Access;
use futures_util::future::{BoxFuture, try_join_all};
use tokio::sync::Notify;

pub(crate) use self::delivery::{Outcome, Parcel, Schedule};
pub(crate) use self::intake::event_types;

/// How long a carrier may take over one attempt.
pub(crate) const ATTEMPT_TIME: Duration = Duration::from_secs(20);

/// A way of sending.
pub(crate) trait Carrier: Send + Sync {
    /// How many attempts may be under way.
    fn at_once(&self) -> u16;

    fn send<'a>(&'a self, parcel: &'a Parcel) -> BoxFuture<'a, Outcome>;
}

/// One place that events go to.
pub(crate) struct Channel {
    name: String,
    types: BTreeSet<&'static str>,
    carrier: Box<dyn Carrier>,
    due: Notify,
}

impl Channel {
    pub(crate) fn new(name: &str, types: BTreeSet<&'static str>, carrier: impl Carrier + 'static) -> Self {
        Self { name: name.to_owned(), types, carrier: Box::new(carrier), due: Notify::new() }
    }
}

struct Deliveries {
    db: Db,
    channels: Vec<Channel>,
    schedule: Schedule,
}

impl Deliveries {
    fn hurry(&self) {
        self.channels.iter().for_each(|channel| channel.due.notify_one());
    }
}

pub(crate) fn wire(wiring: &mut Wiring, channels: Vec<Channel>, schedule: Schedule) -> anyhow::Result<()> {
    let deliveries = Arc::new(Deliveries { db: wiring.db(), channels, schedule });
    wiring.routes(Access::Staff, routes::staff().with_state(Arc::clone(&deliveries)));
    let db = wiring.db();
    wiring.every("old-deliveries", Duration::from_secs(3600), move || store::tidy(db.clone()));
    if !deliveries.channels.is_empty() {
        intake::subscribe(wiring, &deliveries)?;
        wiring.works("couriers", move || {
            let deliveries = Arc::clone(&deliveries);
            async move {
                try_join_all(deliveries.channels.iter().map(|channel| courier::serve(&deliveries, channel))).await?;
                Ok(())
            }
        });
    }
    Ok(())
}
