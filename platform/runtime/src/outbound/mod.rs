//! Every call that leaves the process goes through a [`Dependency`]: a deadline, a bulkhead, a
//! circuit breaker, and retries and hedges that share one budget.

mod breaker;
mod budget;
mod latency;
#[cfg(test)]
mod tests;

use std::pin::pin;
use std::time::Duration;

use axum::http::{HeaderMap, Response, StatusCode, header};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};

use self::breaker::Breaker;
pub use self::breaker::Circuit;
use self::budget::Budget;
use self::latency::Latency;
use crate::{Error, Result, deadline};

const RETRIES: u32 = 2;
const FIRST_RETRY_WITHIN: Duration = Duration::from_millis(50);

/// Whether a call may be sent more than once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    /// It is a write, or a layer above retries it, as a saga does.
    Never,
    /// It is safe to send again after a failure.
    OnFailure,
    /// A short read: it is also sent again if it takes longer than 95% of such calls.
    Hedged,
}

/// What a dependency has answered.
pub trait Reply {
    fn is_failure(&self) -> bool;
}

/// A 4xx is the caller's fault, and a 503 with `Retry-After` is a healthy service shedding load.
fn is_failure(status: StatusCode, headers: &HeaderMap) -> bool {
    status.is_server_error()
        && !(status == StatusCode::SERVICE_UNAVAILABLE && headers.contains_key(header::RETRY_AFTER))
}

impl<B> Reply for Response<B> {
    fn is_failure(&self) -> bool {
        is_failure(self.status(), self.headers())
    }
}

impl Reply for reqwest::Response {
    fn is_failure(&self) -> bool {
        is_failure(self.status(), self.headers())
    }
}

/// For a protocol whose failures are all errors.
impl Reply for () {
    fn is_failure(&self) -> bool {
        false
    }
}

fn has_failed(outcome: &Result<impl Reply>) -> bool {
    outcome.as_ref().map_or_else(|error| error.status().is_server_error(), Reply::is_failure)
}

/// One thing outside the process that can be slow or down.
pub struct Dependency {
    name: String,
    bulkhead: Semaphore,
    breaker: Mutex<Breaker>,
    budget: Budget,
    latency: Mutex<Latency>,
}

impl Dependency {
    /// `name` appears in errors and metrics. No more than `concurrency` calls are in flight at once.
    pub fn new(name: impl Into<String>, concurrency: usize) -> Self {
        let (breaker, budget, latency) = Default::default();
        let dependency = Self { name: name.into(), bulkhead: Semaphore::new(concurrency), breaker, budget, latency };
        dependency.open_breakers().increment(0);
        dependency
    }

    pub fn circuit(&self) -> Circuit {
        self.breaker.lock().circuit(Instant::now())
    }

    /// Runs `attempt` as often as `repeat` and the budget allow, all within `time` and within the
    /// caller's own deadline. It fails at once, with 503, if the breaker is open or the bulkhead full.
    pub async fn call<T: Reply, F: Future<Output = Result<T>>>(
        &self,
        time: Duration,
        repeat: Repeat,
        mut attempt: impl FnMut() -> F,
    ) -> Result<T> {
        let _place = self.bulkhead.try_acquire().map_err(|_| self.refuse("has too many calls in flight"))?;
        if !self.breaker.lock().admit(Instant::now()) {
            return Err(self.refuse("keeps failing, and is being left alone for a moment"));
        }
        self.budget.earn();
        // A caller who leaves only a moment says nothing about the dependency by running out of it.
        let is_fair = deadline::remaining().is_none_or(|left| left >= time.min(Duration::from_secs(1)));
        let outcome = deadline::within(time, self.attempts(repeat, &mut attempt)).await;
        if outcome.is_some() || is_fair {
            self.record(outcome.as_ref().is_none_or(has_failed));
        }
        outcome.unwrap_or_else(|| Err(Error::timed_out(&self.name)))
    }

    async fn attempts<T: Reply, F: Future<Output = Result<T>>>(
        &self,
        repeat: Repeat,
        attempt: &mut impl FnMut() -> F,
    ) -> Result<T> {
        let mut outcome = if repeat == Repeat::Hedged { self.hedged(attempt).await } else { attempt().await };
        for retry in 0..RETRIES {
            if repeat == Repeat::Never || !has_failed(&outcome) || !self.spend("retry") {
                break;
            }
            // Full jitter, so that callers who failed together do not return together.
            sleep((FIRST_RETRY_WITHIN * (1 << retry)).mul_f64(fastrand::f64())).await;
            outcome = attempt().await;
        }
        outcome
    }

    async fn hedged<T: Reply, F: Future<Output = Result<T>>>(&self, attempt: &mut impl FnMut() -> F) -> Result<T> {
        let (began, p95) = (Instant::now(), self.latency.lock().p95());
        let mut first = pin!(attempt());
        let outcome = match timeout(p95.unwrap_or(Duration::MAX), &mut first).await {
            Ok(outcome) => outcome,
            Err(_) if !self.spend("hedge") => first.await,
            Err(_) => {
                let mut second = Box::pin(attempt());
                tokio::select! {
                    outcome = &mut first => if has_failed(&outcome) { second.await } else { outcome },
                    outcome = &mut second => if has_failed(&outcome) { first.await } else { outcome },
                }
            }
        };
        self.latency.lock().record(began.elapsed());
        outcome
    }

    fn spend(&self, kind: &'static str) -> bool {
        let spent = self.budget.spend();
        if spent {
            metrics::counter!("banyan_outbound_repeats_total", "dependency" => self.name.clone(), "kind" => kind)
                .increment(1);
        }
        spent
    }

    fn record(&self, failed: bool) {
        if failed {
            metrics::counter!("banyan_outbound_failures_total", "dependency" => self.name.clone()).increment(1);
        }
        let change = self.breaker.lock().record(failed, Instant::now());
        if let Some(circuit) = change {
            tracing::warn!(dependency = self.name, %circuit, "a circuit breaker has changed");
            self.open_breakers().increment(if circuit == Circuit::Closed { -1 } else { 1 });
        }
    }

    /// It is counted and never set, because others may have this name: describing a module builds it again.
    fn open_breakers(&self) -> metrics::Gauge {
        metrics::gauge!("banyan_breaker_open", "dependency" => self.name.clone())
    }

    fn refuse(&self, why: &str) -> Error {
        metrics::counter!("banyan_outbound_refusals_total", "dependency" => self.name.clone()).increment(1);
        Error::unavailable(format!("{} {why}", self.name))
    }
}

/// A dependency that is no longer used must not be left looking broken.
impl Drop for Dependency {
    fn drop(&mut self) {
        if self.circuit() != Circuit::Closed {
            self.open_breakers().decrement(1);
        }
    }
}

/// A client for services of others. It follows no redirect and no system proxy, and sets no timeout
/// of its own, since its calls go through a [`Dependency`].
pub fn http_client() -> reqwest::ClientBuilder {
    let agent = concat!("banyan/", env!("CARGO_PKG_VERSION"));
    reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).no_proxy().user_agent(agent)
}

/// An outage. The URL is left out, as it may hold a secret.
impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        Self::unavailable("an outside service did not answer").because(anyhow::Error::new(error.without_url()))
    }
}
