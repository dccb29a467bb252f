//! A canary's requests: who is sent to the candidate, and what happens when it fails them.

use std::net::IpAddr;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use banyan_platform::api::Canary;
use banyan_platform::host::{Instance, is_platform_call};
use banyan_platform::http::{Caller, ClientAddress, RawBody, Wait, digest};
use banyan_platform::{Error, Result, deadline};
use tokio::time::Instant;

use crate::forward::Upstream;
use crate::position::Served;

/// The largest body that is held, so that the local module can still answer.
const HELD_BYTES: usize = 256 << 10;

pub(crate) async fn serve(
    canary: &Canary,
    upstream: &Upstream,
    local: &Instance,
    request: Request,
    client: IpAddr,
) -> Served {
    if !caller(&request).is_some_and(|caller| canary.takes(caller)) {
        return Served::Local(local.serve(request).await);
    }
    if !is_small(request.body()) {
        let response = upstream.forward(request, client).await.into_response();
        canary.record(response.status().is_server_error(), None);
        return Served::Remote(response);
    }
    let (head, body) = request.into_parts();
    let body = match RawBody::from_request(Request::new(body), &()).await {
        Ok(RawBody(body)) => body,
        Err(refusal) => return Served::Local(refusal.into_response()),
    };
    let request = || Request::from_parts(head.clone(), body.clone().into());

    let is_module_call = head.uri.path().starts_with("/internal/");
    let can_repeat = is_module_call || head.method.is_safe();
    let (began, Wait(wait)) = (Instant::now(), Wait::of(&head.headers));
    let attempt = whole(upstream, request(), client);
    let outcome = if can_repeat {
        // Half of a calling module's deadline is kept for the local answer.
        let spare = deadline::remaining().filter(|_| is_module_call).map_or(Duration::MAX, |left| left / 2);
        let outcome = deadline::within(spare.min(canary.patience() + wait), attempt).await;
        outcome.unwrap_or_else(|| Err(Error::timed_out(upstream.peer.module())))
    } else {
        attempt.await
    };
    let has_failed = outcome.as_ref().map_or(true, |response| response.status().is_server_error());
    // The only 503s that this process makes are for a request that it did not send.
    let was_not_sent = outcome.as_ref().is_err_and(|error| error.status() == StatusCode::SERVICE_UNAVAILABLE);
    if has_failed && (can_repeat || was_not_sent) {
        let response = local.serve(request()).await;
        // What fails here as well is not the candidate's fault.
        if !response.status().is_server_error() {
            canary.record(true, None);
        }
        return Served::Local(response);
    }
    canary.record(has_failed, wait.is_zero().then(|| began.elapsed()));
    Served::Remote(outcome.into_response())
}

/// A number that stands for the caller, the same in every replica. `None` keeps the request local.
fn caller(request: &Request) -> Option<u128> {
    let address = || request.extensions().get().map(|ClientAddress(address)| address.to_string());
    let name = match request.extensions().get()? {
        Caller::Customer(id) | Caller::Guest(id) => id.to_string(),
        Caller::Staff(staff) => staff.name.clone(),
        Caller::Anonymous | Caller::Unrecognised => address()?,
        // Another process's batch, which mixes many callers. The platform's own calls are not on trial.
        Caller::Service => return (!is_platform_call(request.uri().path())).then(|| fastrand::u128(..)),
    };
    Some(digest(&name).as_u128())
}

fn is_small(body: &Body) -> bool {
    body.size_hint().upper().is_some_and(|bytes| bytes <= HELD_BYTES as u64)
}

/// Takes in a small reply before passing it on, so that one that breaks off is a failure like any other.
async fn whole(upstream: &Upstream, request: Request, client: IpAddr) -> Result<Response> {
    let response = upstream.forward(request, client).await?;
    if !is_small(response.body()) {
        return Ok(response);
    }
    let (head, body) = response.into_parts();
    Ok(Response::from_parts(head, upstream.read(body, HELD_BYTES).await?.into()))
}
