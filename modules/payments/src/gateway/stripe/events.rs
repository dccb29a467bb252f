//! Stripe's events: their signature, their list, and which payment each is about.

use axum::http::StatusCode;
use banyan_platform::{Error, Result, Time};
use banyan_types::OrderId;
use hmac::{Hmac, KeyInit, Mac};
use secrecy::ExposeSecret;
use serde::Deserialize;
use sha2::Sha256;

use super::Stripe;
use super::objects::{Metadata, PaymentIntent};

/// How many seconds a signature is good for.
const TOLERANCE: u64 = 300;

/// What can happen to a payment that is settled, and so is no longer looked at.
const AFTERWARDS: [&str; 4] = ["refund.created", "refund.updated", "refund.failed", "payment_intent.canceled"];

#[derive(Deserialize)]
pub(crate) struct Event {
    pub id: String,
    /// In seconds since 1970.
    pub created: i64,
    data: Data,
}

#[derive(Deserialize)]
struct Data {
    object: Object,
}

#[derive(Deserialize)]
struct Object {
    object: String,
    id: Option<String>,
    payment_intent: Option<String>,
    metadata: Option<Metadata>,
}

impl Stripe {
    /// Reads a webhook, given its `Stripe-Signature`. That holds two signatures while a secret is rolled.
    pub(crate) fn verify(&self, header: &str, body: &[u8], now: Time) -> Result<Event> {
        let unset = || Error::not_found("webhook: payments.stripe.webhook_secret is not set");
        let secret = self.webhook_secret.as_ref().ok_or_else(unset)?.expose_secret();
        let refuse = |why| Error::new(StatusCode::BAD_REQUEST, why).in_field("Stripe-Signature");
        let values = |prefix| header.split(',').filter_map(move |part| part.strip_prefix(prefix));
        let time = values("t=").next().ok_or_else(|| refuse("is missing, or has no time"))?;
        let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length");
        let mac = mac.chain_update(time).chain_update(".").chain_update(body);
        if !values("v1=").flat_map(hex::decode).any(|signature| mac.clone().verify_slice(&signature).is_ok()) {
            return Err(refuse("does not match the body and payments.stripe.webhook_secret"));
        }
        if !time.parse().is_ok_and(|time| now.timestamp().abs_diff(time) <= TOLERANCE) {
            return Err(refuse("is more than five minutes from this server's clock"));
        }
        serde_json::from_slice(body)
            .map_err(|_| Error::new(StatusCode::BAD_REQUEST, "the body is not a snapshot event"))
    }

    /// Newest first.
    pub(crate) async fn events_since(&self, time: i64) -> Result<Vec<Event>> {
        let time = time.to_string();
        let filter = [&AFTERWARDS.map(|kind| ("types[]", kind))[..], &[("created[gte]", &time)]].concat();
        Ok(self.client.list("events", &filter, |event: &Event| &event.id).await??)
    }

    /// The order and the PaymentIntent that an event is about, if it names one.
    pub(crate) async fn subject(&self, event: &Event) -> Result<Option<(OrderId, String)>> {
        let object = &event.data.object;
        let is_intent = object.object == "payment_intent";
        let reference = if is_intent { &object.id } else { &object.payment_intent };
        let Some(reference) = reference else { return Ok(None) };
        let order = match object.metadata.as_ref().and_then(Metadata::order) {
            // A refund made in the dashboard does not name the order.
            None if !is_intent => {
                let intent = self.client.get::<PaymentIntent>(&["payment_intents", reference], &[]).await?;
                intent.ok().and_then(|intent| intent.metadata.order())
            }
            order => order,
        };
        Ok(order.map(|order| (order, reference.clone())))
    }
}
