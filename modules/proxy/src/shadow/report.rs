//! What shadowing has found, route by route, in bounded memory.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const EXAMPLES: usize = 20;
const TIMINGS: usize = 500;

/// What this process has compared, since the module's routing last changed.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ShadowReport {
    pub sample_percent: u8,
    pub routes: Vec<RouteReport>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct RouteReport {
    /// Such as `GET /v1/orders/{id}`.
    pub route: String,
    pub matched: u64,
    pub differed: u64,
    /// The candidate gave no answer.
    pub failed: u64,
    /// Not compared: the reply was too large or was changing, or the candidate had enough to do.
    pub skipped: u64,
    /// From 0 to 1, of all that was not skipped. Null before the first.
    pub match_rate: Option<f64>,
    pub local: Latency,
    pub candidate: Latency,
    /// The first 20 kinds, commonest first.
    pub differences: Vec<Difference>,
}

/// Of the latest 500 reads.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Latency {
    pub median_ms: f64,
    pub p95_ms: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Difference {
    /// Such as `items[].price`. A key that the API does not declare is shown as `*`.
    pub path: String,
    /// What the candidate has there, such as `missing` or `another value`. Never the value itself.
    pub how: String,
    pub count: u64,
}

pub(super) enum Outcome {
    /// Paths with how they differ, and the local and the candidate's time.
    Compared {
        differences: BTreeSet<(String, String)>,
        took: [Duration; 2],
    },
    Failed,
    Skipped,
}

impl Outcome {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Compared { differences, .. } if differences.is_empty() => "matched",
            Self::Compared { .. } => "differed",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
        }
    }
}

#[derive(Default)]
pub(super) struct Tally(BTreeMap<String, (RouteReport, VecDeque<[Duration; 2]>)>);

impl Tally {
    pub(super) fn add(&mut self, route: String, outcome: Outcome) {
        let (report, timings) = self.0.entry(route).or_default();
        match outcome {
            Outcome::Failed => report.failed += 1,
            Outcome::Skipped => report.skipped += 1,
            Outcome::Compared { differences, took } => {
                *if differences.is_empty() { &mut report.matched } else { &mut report.differed } += 1;
                differences.into_iter().for_each(|(path, how)| report.note(path, how));
                timings.truncate(TIMINGS - 1);
                timings.push_front(took);
            }
        }
    }

    pub(super) fn report(&self, sample_percent: u8) -> ShadowReport {
        let routes = self.0.iter().map(|(route, (counts, timings))| {
            let [local, candidate] = [0, 1].map(|side| Latency::of(timings.iter().map(|took| took[side]).collect()));
            let match_rate = (counts.sent() > 0).then(|| counts.matched as f64 / counts.sent() as f64);
            let mut report = RouteReport { route: route.clone(), match_rate, local, candidate, ..counts.clone() };
            report.differences.sort_by_key(|difference| std::cmp::Reverse(difference.count));
            report
        });
        ShadowReport { sample_percent, routes: routes.collect() }
    }
}

impl RouteReport {
    /// All that was not skipped.
    pub fn sent(&self) -> u64 {
        self.matched + self.differed + self.failed
    }

    fn note(&mut self, path: String, how: String) {
        if let Some(known) = self.differences.iter_mut().find(|known| known.path == path && known.how == how) {
            known.count += 1;
        } else if self.differences.len() < EXAMPLES {
            self.differences.push(Difference { path, how, count: 1 });
        }
    }
}

impl Latency {
    fn of(mut times: Vec<Duration>) -> Self {
        times.sort_unstable();
        let at =
            |percentile: usize| times.get(times.len() * percentile / 100).map_or(0.0, |it| it.as_micros() as f64 / 1e3);
        Self { median_ms: at(50), p95_ms: at(95) }
    }
}
