//! A share of a module's traffic on trial in another process, until that process proves unfit.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Peer;

/// How many of the latest calls are judged.
const WINDOW: usize = 100;
/// Fewer bad calls than this are chance, however few calls there have been.
const FEWEST: usize = 5;
/// The latency limit is for the 95th percentile.
const SLOW_PERCENT: u8 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CanaryRules {
    pub percent: u8,
    pub max_error_percent: u8,
    pub max_latency: Duration,
}

pub struct Canary {
    peer: Arc<Peer>,
    rules: CanaryRules,
    record: Mutex<Record>,
    returned: OnceLock<String>,
}

/// How a canary has done in this process, since its settings last changed.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct CanaryReport {
    pub percent: u8,
    /// Requests and module calls that went to the candidate.
    pub calls: u64,
    pub failed: u64,
    /// Those that took longer than `max_latency_ms`.
    pub slow: u64,
    /// Why all traffic is back with the local module, if it is.
    pub returned: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Good,
    Failed,
    Slow,
}

#[derive(Default)]
struct Record {
    latest: VecDeque<Verdict>,
    totals: [u64; 3],
}

impl Canary {
    pub fn new(peer: Arc<Peer>, rules: CanaryRules) -> Self {
        Self { peer, rules, record: Mutex::default(), returned: OnceLock::new() }
    }

    pub fn peer(&self) -> &Peer {
        &self.peer
    }

    /// The same `caller` always gets the same answer, and stays taken as the share grows.
    pub fn takes(&self, caller: u128) -> bool {
        caller % 100 < self.rules.percent.into() && self.returned.get().is_none()
    }

    /// How long to wait for what the local module can also do.
    pub fn patience(&self) -> Duration {
        self.rules.max_latency * 2
    }

    /// `took` is `None` where the time was not the candidate's to decide.
    pub fn record(&self, failed: bool, took: Option<Duration>) {
        let verdict = match took {
            _ if failed => Verdict::Failed,
            Some(took) if took > self.rules.max_latency => Verdict::Slow,
            _ => Verdict::Good,
        };
        let Some(reason) = self.record.lock().add(verdict, &self.rules) else { return };
        if self.returned.set(reason.clone()).is_ok() {
            tracing::error!(module = self.peer.module(), reason, "a canary's traffic has returned to the local module");
            metrics::counter!("banyan_canary_returns_total", "module" => self.peer.module()).increment(1);
        }
    }

    pub fn report(&self) -> CanaryReport {
        let [good, failed, slow] = self.record.lock().totals;
        let returned = self.returned.get().cloned();
        CanaryReport { percent: self.rules.percent, calls: good + failed + slow, failed, slow, returned }
    }
}

impl Record {
    /// Returns why the candidate is unfit, if this call shows that it is.
    fn add(&mut self, verdict: Verdict, rules: &CanaryRules) -> Option<String> {
        self.totals[verdict as usize] += 1;
        if self.latest.len() == WINDOW {
            self.latest.pop_front();
        }
        self.latest.push_back(verdict);
        let allowed = match verdict {
            Verdict::Good => return None,
            Verdict::Failed => rules.max_error_percent,
            Verdict::Slow => SLOW_PERCENT,
        };
        let (bad, calls) = (self.latest.iter().filter(|each| **each == verdict).count(), self.latest.len());
        (bad >= FEWEST && bad * 100 > calls * usize::from(allowed)).then(|| match verdict {
            Verdict::Slow => format!("{bad} of its last {calls} calls took over {} ms", rules.max_latency.as_millis()),
            _ => format!("{bad} of its last {calls} calls failed, which is over {allowed}%"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The reason for its return, when one call in `every` is bad.
    fn run(bad: Verdict, every: usize) -> Option<String> {
        let rules = CanaryRules { percent: 10, max_error_percent: 10, max_latency: Duration::from_millis(50) };
        let mut record = Record::default();
        (1..=1000).find_map(|call| record.add(if call % every == 0 { bad } else { Verdict::Good }, &rules))
    }

    #[test]
    fn a_canary_returns_only_past_a_threshold() {
        assert_eq!(run(Verdict::Failed, 10), None);
        assert_eq!(run(Verdict::Failed, 9).unwrap(), "5 of its last 45 calls failed, which is over 10%");
        assert_eq!(run(Verdict::Slow, 20), None);
        assert_eq!(run(Verdict::Slow, 1).unwrap(), "5 of its last 5 calls took over 50 ms");
    }
}
