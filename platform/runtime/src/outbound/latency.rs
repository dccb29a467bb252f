use std::time::Duration;

const WINDOW: usize = 100;
/// Below this a hedge would race the timer's own precision.
const SHORTEST: Duration = Duration::from_millis(5);

/// The 95th percentile of the last full window of calls.
#[derive(Default)]
pub(super) struct Latency {
    window: Vec<Duration>,
    p95: Option<Duration>,
}

impl Latency {
    pub(super) fn p95(&self) -> Option<Duration> {
        self.p95
    }

    pub(super) fn record(&mut self, latency: Duration) {
        self.window.push(latency);
        if self.window.len() == WINDOW {
            self.p95 = Some(SHORTEST.max(*self.window.select_nth_unstable(WINDOW * 95 / 100 - 1).1));
            self.window.clear();
        }
    }
}
