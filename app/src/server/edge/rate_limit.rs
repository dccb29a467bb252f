//! Keeps one caller from taking the shop from the others, whether by many requests or by slow ones.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU32, Ordering};

use axum::http::{HeaderMap, StatusCode};
use banyan_platform::http::Caller;
use banyan_platform::{Error, Result};
use banyan_types::CustomerId;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use ipnet::IpNet;
use parking_lot::Mutex;

use crate::config::Limits;

/// Callers who have been quiet are forgotten once in this many requests.
const FORGET_EVERY: u32 = 1 << 16;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Customer(CustomerId),
    Address(IpAddr),
}

pub(super) struct RateLimit {
    limiter: Option<DefaultKeyedRateLimiter<Key>>,
    /// Also how many may come at once, and how many may be in flight.
    per_second: u32,
    trusted_proxies: Vec<IpNet>,
    in_flight: Mutex<HashMap<Key, u32>>,
    requests: AtomicU32,
}

/// Held while a caller's request is in flight.
pub(super) struct Turn<'a>(&'a RateLimit, Key);

impl RateLimit {
    pub(super) fn new(limits: &Limits) -> Self {
        let (per_second, trusted_proxies) = (limits.requests_per_second, limits.trusted_proxies.clone());
        let limiter = NonZeroU32::new(per_second).map(|rate| RateLimiter::keyed(Quota::per_second(rate)));
        Self { limiter, per_second, trusted_proxies, in_flight: Mutex::default(), requests: AtomicU32::new(0) }
    }

    /// The nearest address that is not a trusted proxy's. Whatever stands further back, the client wrote.
    pub(super) fn client(&self, headers: &HeaderMap, peer: IpAddr) -> IpAddr {
        let values = headers.get_all("x-forwarded-for").iter().rev();
        let mut hops = values.flat_map(|value| value.to_str().unwrap_or_default().rsplit(',')).map(str::trim);
        let mut client = peer;
        while self.trusted_proxies.iter().any(|network| network.contains(&client))
            && let Some(hop) = hops.next()
            && let Ok(address) = hop.parse().or_else(|_| hop.parse().map(|with_port: SocketAddr| with_port.ip()))
        {
            client = IpAddr::to_canonical(&address);
        }
        client
    }

    pub(super) fn admit(&self, caller: &Caller, client: IpAddr) -> Result<Option<Turn<'_>>> {
        let Some(limiter) = &self.limiter else { return Ok(None) };
        let key = match (caller, client) {
            (Caller::Staff(_) | Caller::Service, _) => return Ok(None),
            (Caller::Customer(id), _) => Key::Customer(id.clone()),
            (_, IpAddr::V4(_)) => Key::Address(client),
            // One subscriber has a whole /64.
            (_, IpAddr::V6(address)) => Key::Address(Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into()),
        };
        if self.requests.fetch_add(1, Ordering::Relaxed).is_multiple_of(FORGET_EVERY) {
            limiter.retain_recent();
        }
        let in_flight = *self.in_flight.lock().entry(key.clone()).and_modify(|count| *count += 1).or_insert(1);
        let turn = Turn(self, key);
        if in_flight <= self.per_second && limiter.check_key(&turn.1).is_ok() {
            return Ok(Some(turn));
        }
        metrics::counter!("banyan_rate_limited_total").increment(1);
        Err(Error::new(StatusCode::TOO_MANY_REQUESTS, "too many requests; slow down"))
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut in_flight = self.0.in_flight.lock();
        match in_flight.get_mut(&self.1) {
            Some(count) if *count > 1 => *count -= 1,
            _ => _ = in_flight.remove(&self.1),
        }
    }
}
