use std::time::Duration;

/// Waits that double from `first` up to `longest`.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    pub first: Duration,
    pub longest: Duration,
}

impl Backoff {
    /// For waiting out an outage.
    pub const OUTAGE: Self = Self { first: Duration::from_millis(50), longest: Duration::from_secs(2) };

    /// The wait after that many failures in a row, give or take a fifth, so that callers drift apart.
    pub fn after(self, failures: u32) -> Duration {
        let doubled = self.first.saturating_mul(2_u32.saturating_pow(failures.saturating_sub(1)));
        doubled.min(self.longest).mul_f64(0.8 + 0.4 * fastrand::f64())
    }
}
