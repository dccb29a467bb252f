//! Stops calling what keeps failing, and lets one call through now and then to see if it is back.

use std::time::Duration;

use banyan_types::names;
use tokio::time::Instant;

const FAILURES_TO_OPEN: u32 = 5;
const REST: Duration = Duration::from_millis(500);

names! {
    pub enum Circuit {
        Closed = "closed",
        Open = "open",
        /// The next call is let through as a trial.
        HalfOpen = "half_open",
    }
}

#[derive(Debug)]
pub(super) enum Breaker {
    Closed { failures: u32 },
    Open { until: Instant },
}

impl Default for Breaker {
    fn default() -> Self {
        Self::Closed { failures: 0 }
    }
}

impl Breaker {
    pub(super) fn circuit(&self, now: Instant) -> Circuit {
        match *self {
            Self::Closed { .. } => Circuit::Closed,
            Self::Open { until } if now < until => Circuit::Open,
            Self::Open { .. } => Circuit::HalfOpen,
        }
    }

    /// A trial opens it again at once, so that a trial that hangs or is dropped blocks no later one.
    pub(super) fn admit(&mut self, now: Instant) -> bool {
        let circuit = self.circuit(now);
        if circuit == Circuit::HalfOpen {
            *self = Self::Open { until: now + REST };
        }
        circuit != Circuit::Open
    }

    /// Returns the new state, if this outcome has opened or closed it.
    pub(super) fn record(&mut self, failed: bool, now: Instant) -> Option<Circuit> {
        let change;
        (*self, change) = match (&*self, failed) {
            (Self::Closed { .. }, false) => (Self::default(), None),
            (Self::Open { .. }, false) => (Self::default(), Some(Circuit::Closed)),
            (&Self::Open { until }, true) => (Self::Open { until }, None),
            (Self::Closed { failures }, true) if failures + 1 < FAILURES_TO_OPEN => {
                (Self::Closed { failures: failures + 1 }, None)
            }
            (Self::Closed { .. }, true) => (Self::Open { until: now + REST }, Some(Circuit::Open)),
        };
        change
    }
}
