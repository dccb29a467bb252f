//! Sends a sample of reads to a candidate as well, and compares. Callers only ever get the local answer.

mod compare;
mod report;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody, to_bytes};
use axum::extract::Request;
use axum::http::Method;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use banyan_platform::host::Instance;
use banyan_platform::http::Wait;
use banyan_platform::{Error, Result};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;

pub use self::compare::FieldPath;
use self::compare::{Answer, differences};
pub use self::report::{Difference, Latency, RouteReport, ShadowReport};
use self::report::{Outcome, Tally};
use crate::forward::Upstream;
use crate::surface::Surface;

/// Together these bound the memory that shadowing takes. A read past either is skipped.
const AT_ONCE: usize = 16;
const REPLY_BYTES: usize = 1 << 20;
/// How often a difference must show in data that is changing, where the candidate may catch a passing state.
const ROUNDS: u8 = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShadowRules {
    pub sample_percent: u8,
    pub ignore: Vec<FieldPath>,
}

pub(crate) struct Shadow {
    rules: ShadowRules,
    candidate: Upstream,
    surface: Arc<Surface>,
    places: Arc<Semaphore>,
    tally: Mutex<Tally>,
}

/// A read that the local module has answered.
struct Sample {
    head: Parts,
    client: IpAddr,
    answer: Answer,
    took: Duration,
}

impl Shadow {
    pub(crate) fn new(rules: ShadowRules, candidate: Upstream, surface: Arc<Surface>) -> Self {
        Self { rules, candidate, surface, places: Arc::new(Semaphore::new(AT_ONCE)), tally: Mutex::default() }
    }

    pub(crate) fn report(&self) -> ShadowReport {
        self.tally.lock().report(self.rules.sample_percent)
    }

    pub(crate) async fn serve(self: &Arc<Self>, local: &Arc<Instance>, request: Request, client: IpAddr) -> Response {
        let Some(route) = self.sampled(&request) else { return local.serve(request).await };
        let (head, began) = (request.into_parts().0, Instant::now());
        let response = local.serve(read(&head)).await;
        // A reply of known size is already in memory, so keeping it does not delay the caller.
        let is_held = response.body().size_hint().exact().is_some_and(|bytes| bytes <= REPLY_BYTES as u64);
        let Some(place) = Arc::clone(&self.places).try_acquire_owned().ok().filter(|_| is_held) else {
            self.count(route, Outcome::Skipped);
            return response;
        };
        let (reply, body) = response.into_parts();
        let body = match to_bytes(body, REPLY_BYTES).await {
            Ok(body) => body,
            Err(error) => return Error::fault(error).into_response(),
        };
        let answer = Answer { status: reply.status, body: body.clone() };
        let sample = Sample { head, client, answer, took: began.elapsed() };
        let (shadow, local) = (Arc::clone(self), Arc::clone(local));
        tokio::spawn(async move {
            shadow.count(route, shadow.compare(&local, sample).await);
            drop(place);
        });
        Response::from_parts(reply, body.into())
    }

    /// The route of a read that is to be compared.
    fn sampled(&self, request: &Request) -> Option<String> {
        let is_read = request.method() == Method::GET && request.body().is_end_stream();
        let is_chosen = fastrand::u8(..100) < self.rules.sample_percent;
        (is_read && is_chosen && Wait::of(request.headers()).0.is_zero())
            .then(|| self.surface.route_of(request.method(), request.uri().path()).cloned())?
    }

    async fn compare(&self, local: &Instance, sample: Sample) -> Outcome {
        let began = Instant::now();
        let Ok(theirs) = self.ask(&sample).await else { return Outcome::Failed };
        let took = [sample.took, began.elapsed()];
        let mut found = differences(&sample.answer, &theirs, &self.rules.ignore);
        let mut ours = sample.answer.clone();
        for round in 1..=ROUNDS {
            if found.is_empty() {
                break;
            }
            // Asked after the candidate, so that it also shows what was written in between.
            let (again, body) = local.serve(read(&sample.head)).await.into_parts();
            let body = to_bytes(body, 2 * REPLY_BYTES).await.ok().filter(|_| again.status == ours.status);
            let Some(again) = body.map(|body| Answer { status: again.status, body }) else { return Outcome::Skipped };
            let noise = differences(&ours, &again, &[]);
            found.retain(|path, _| !path.is_within(&noise));
            if noise.is_empty() || found.is_empty() || round == ROUNDS {
                break;
            }
            let Ok(theirs) = self.ask(&sample).await else { return Outcome::Failed };
            let still = differences(&again, &theirs, &[]);
            found.retain(|path, _| path.is_within(&still));
            ours = again;
        }
        let found = found.into_iter().map(|(path, how)| (path.shown(&self.surface.fields), how));
        Outcome::Compared { differences: found.collect(), took }
    }

    async fn ask(&self, sample: &Sample) -> Result<Answer> {
        let (reply, body) = self.candidate.forward(read(&sample.head), sample.client).await?.into_parts();
        Ok(Answer { status: reply.status, body: self.candidate.read(body, 2 * REPLY_BYTES).await? })
    }

    fn count(&self, route: String, outcome: Outcome) {
        metrics::counter!("banyan_shadow_reads_total", "route" => route.clone(), "outcome" => outcome.name())
            .increment(1);
        self.tally.lock().add(route, outcome);
    }
}

fn read(head: &Parts) -> Request {
    Request::from_parts(head.clone(), Body::empty())
}
