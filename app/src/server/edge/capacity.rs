//! Bounds the requests that each module has in flight, so that one module cannot take all of the
//! memory, and overload is refused at once instead of queued.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use banyan_platform::host::{Host, Load};
use banyan_platform::{Error, Result};

pub(super) struct Capacity {
    limit: AtomicU32,
    in_flight: Vec<(&'static str, AtomicU32)>,
    load: Arc<Load>,
}

/// Held while a request is in flight.
pub(super) struct Place<'a>(&'a AtomicU32);

impl Capacity {
    pub(super) fn new(host: &Host) -> Self {
        let in_flight = host.slots().iter().map(|slot| (slot.module().name, AtomicU32::new(0))).collect();
        Self { limit: AtomicU32::new(u32::MAX), in_flight, load: Arc::clone(host.load()) }
    }

    pub(super) fn set(&self, limit: NonZeroU32) {
        self.limit.store(limit.get(), Relaxed);
    }

    pub(super) fn admit(&self, module: &'static str) -> Result<Place<'_>> {
        let (_, count) = self.in_flight.iter().find(|(name, _)| *name == module).expect("every module is counted");
        let (others, place, limit) = (count.fetch_add(1, Relaxed), Place(count), self.limit.load(Relaxed));
        // Lesser work gives way before anything else is refused.
        if others >= limit - limit / 4 {
            self.load.press();
        }
        if others < limit {
            return Ok(place);
        }
        metrics::counter!("banyan_shed_total", "what" => module).increment(1);
        Err(Error::unavailable(format!("{module} is at its limit; try again shortly")))
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}
