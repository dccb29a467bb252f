//! Sends what is due on one channel. Every replica does, and each delivery is claimed by one.

use std::time::Duration;

use banyan_platform::{Result, now};
use futures_util::future::join_all;
use tokio::time::timeout;

use super::{ATTEMPT_TIME, Channel, Deliveries, Outcome, store};

/// How often to look for retries, and for what another process has stored.
const LOOK_EVERY: Duration = Duration::from_millis(500);
const LEASE: Duration = ATTEMPT_TIME.saturating_mul(2);

pub(super) async fn serve(Deliveries { db, schedule, .. }: &Deliveries, channel: &Channel) -> Result<()> {
    loop {
        let parcels = store::claim(db, &channel.name, now() + LEASE, channel.carrier.at_once().into()).await?;
        if parcels.is_empty() {
            let _ = timeout(LOOK_EVERY, channel.due.notified()).await;
            continue;
        }
        let outcomes = join_all(parcels.iter().map(|parcel| channel.carrier.send(parcel))).await;
        if outcomes.iter().any(|outcome| matches!(outcome, Outcome::Gone(_))) {
            tracing::warn!(
                channel = channel.name,
                "an endpoint has answered 410, and is disabled until it is replayed"
            );
            store::disable(db, &channel.name).await?;
        }
        let attempted: Vec<_> =
            parcels.iter().zip(outcomes).map(|(parcel, outcome)| schedule.after(parcel, outcome, now())).collect();
        store::record(db, &attempted).await?;
        for each in attempted {
            let labels = [("channel", channel.name.clone()), ("status", each.status.to_string())];
            metrics::counter!("banyan_delivery_attempts_total", &labels).increment(1);
        }
    }
}
