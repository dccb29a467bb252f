//! Keeps one caller from taking the shop from the others.

use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU32, Ordering};

use axum::http::StatusCode;
use banyan_platform::http::Caller;
use banyan_platform::{Error, Result};
use banyan_types::CustomerId;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};

/// Callers who have been quiet are forgotten once in this many requests.
const FORGET_EVERY: u32 = 1 << 16;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Customer(CustomerId),
    Address(IpAddr),
}

pub(super) struct RateLimit {
    limiter: Option<DefaultKeyedRateLimiter<Key>>,
    requests: AtomicU32,
}

impl RateLimit {
    /// Zero is no limit. A second's worth may come at once.
    pub(super) fn new(per_second: u32) -> Self {
        let limiter = NonZeroU32::new(per_second).map(|rate| RateLimiter::keyed(Quota::per_second(rate)));
        Self { limiter, requests: AtomicU32::new(0) }
    }

    pub(super) fn admit(&self, caller: &Caller, client: IpAddr) -> Result<()> {
        let Some(limiter) = &self.limiter else { return Ok(()) };
        let key = match (caller, client) {
            (Caller::Staff(_) | Caller::Service, _) => return Ok(()),
            (Caller::Customer(id), _) => Key::Customer(id.clone()),
            (_, IpAddr::V4(_)) => Key::Address(client),
            // One subscriber has a whole /64.
            (_, IpAddr::V6(address)) => Key::Address(Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into()),
        };
        if self.requests.fetch_add(1, Ordering::Relaxed).is_multiple_of(FORGET_EVERY) {
            limiter.retain_recent();
        }
        limiter.check_key(&key).map_err(|_| Error::new(StatusCode::TOO_MANY_REQUESTS, "too many requests; slow down"))
    }
}
