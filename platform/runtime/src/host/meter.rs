//! How much a module is asked, how often it fails and how long it takes, for one atomic add a request.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The last begins at 2^25 µs, which is 34 s.
const BUCKETS: usize = 26;

/// The requests and module calls that a module has answered since it came to this process. A batch
/// counts once. Two readings give a rate.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Traffic {
    pub requests: u64,
    /// Those that ended in a 5xx, or left an outcome unknown. A refusal is not an error.
    pub errors: u64,
    /// Entry `n` counts those that took from 2^n to 2^(n+1) microseconds.
    pub latency: Vec<u64>,
}

#[derive(Default)]
pub(crate) struct Meter {
    errors: AtomicU64,
    latency: [AtomicU64; BUCKETS],
}

/// Marks a successful response in which an item has failed.
#[derive(Clone)]
pub(crate) struct PartlyFailed;

impl Meter {
    pub(crate) fn record(&self, took: Duration, has_failed: bool) {
        let bucket = took.as_micros().max(1).ilog2() as usize;
        self.latency[bucket.min(BUCKETS - 1)].fetch_add(1, Relaxed);
        if has_failed {
            self.errors.fetch_add(1, Relaxed);
        }
    }

    pub(super) fn read(&self) -> Traffic {
        let errors = self.errors.load(Relaxed);
        let latency: Vec<_> = self.latency.iter().map(|count| count.load(Relaxed)).collect();
        Traffic { requests: latency.iter().sum(), errors, latency }
    }
}
