//! A delivery, and what an attempt makes of it.

use std::time::Duration;

use banyan_platform::Time;
use banyan_platform::backoff::Backoff;
use banyan_types::{OrderId, id, names};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::excerpt::excerpt;

const LONGEST_WAIT: Duration = Duration::from_secs(6 * 3600);

id!(pub(crate) DeliveryId);

names! {
    #[schema(as = DeliveryStatus)]
    pub(crate) enum Status {
        Pending = "pending",
        Delivered = "delivered",
        /// There was nobody to send it to.
        Skipped = "skipped",
        /// It is tried no more, unless it is replayed.
        Failed = "failed",
    }
}

/// An entry in the delivery log.
#[derive(Serialize, ToSchema)]
pub(crate) struct Delivery {
    pub id: DeliveryId,
    pub channel: String,
    /// Sent as `webhook-id`, or in an e-mail's `Message-ID`.
    pub event_id: Uuid,
    pub event_type: String,
    pub order_id: Option<OrderId>,
    pub status: Status,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub next_attempt_at: Option<Time>,
    /// The last 50, oldest first.
    #[schema(value_type = Vec<Attempt>)]
    pub attempts: sqlx::types::Json<Vec<Attempt>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = DeliveryAttempt)]
pub(crate) struct Attempt {
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
    pub result: String,
}

/// A delivery as a carrier gets it.
pub(crate) struct Parcel {
    pub id: DeliveryId,
    pub event_id: Uuid,
    pub event_type: String,
    pub order_id: Option<OrderId>,
    /// `{"type", "timestamp", "data"}`
    pub payload: String,
    pub failures: i32,
    pub queued_at: Time,
}

/// How an attempt ended, with words for the log.
pub(crate) enum Outcome {
    Delivered(String),
    Skipped(String),
    /// It may pass.
    Failed(String),
    /// It would fail again.
    Refused(String),
    /// The receiver wants nothing more on this channel.
    Gone(String),
}

#[derive(Clone, Copy)]
pub(crate) struct Schedule {
    pub first_retry: Duration,
    /// How long a delivery is tried for.
    pub patience: Duration,
}

/// A delivery after an attempt.
pub(super) struct Attempted {
    pub id: DeliveryId,
    pub status: Status,
    pub due_at: Time,
    pub attempt: Attempt,
}

impl Schedule {
    pub(super) fn after(self, parcel: &Parcel, outcome: Outcome, now: Time) -> Attempted {
        let last_chance = parcel.queued_at + self.patience;
        let (status, result) = match outcome {
            Outcome::Delivered(result) => (Status::Delivered, result),
            Outcome::Skipped(result) => (Status::Skipped, result),
            Outcome::Failed(result) if now < last_chance => (Status::Pending, result),
            Outcome::Failed(result) | Outcome::Refused(result) | Outcome::Gone(result) => (Status::Failed, result),
        };
        let wait = Backoff { first: self.first_retry, longest: LONGEST_WAIT }.after(parcel.failures.unsigned_abs() + 1);
        let attempt = Attempt { at: now, result: excerpt(&result) };
        Attempted { id: parcel.id, status, due_at: last_chance.min(now + wait), attempt }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_delivery_is_tried_until_its_days_are_up() {
        let schedule = Schedule { first_retry: Duration::from_secs(5), patience: Duration::from_secs(96 * 3600) };
        let (id, mut now) = (DeliveryId::FIRST, Time::UNIX_EPOCH);
        let (event_id, event_type, order_id, payload) = Default::default();
        let mut parcel = Parcel { id, event_id, event_type, order_id, payload, failures: 0, queued_at: now };
        while let Attempted { status: Status::Pending, due_at, .. } =
            schedule.after(&parcel, Outcome::Failed("500".into()), now)
        {
            (now, parcel.failures) = (due_at, parcel.failures + 1);
        }
        assert_eq!(now, Time::UNIX_EPOCH + schedule.patience);
        assert!((20..40).contains(&parcel.failures), "{}", parcel.failures);
    }
}
