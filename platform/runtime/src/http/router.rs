//! What is done for every route, and to every router once all of its routes are in.

use std::time::Duration;

use axum::Router;
use axum::extract::MatchedPath;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use tokio::time::Instant;

use crate::error::catching;
use crate::{Error, Result};

/// Makes a problem document of a wrong path or a wrong method.
pub fn finish_router(router: Router) -> Router {
    router
        .fallback(async || Error::not_found("route"))
        .method_not_allowed_fallback(async || Error::new(StatusCode::METHOD_NOT_ALLOWED, "see the Allow header"))
        // Turns the handlers into services now, which axum would otherwise do for each request.
        .with_state(())
}

/// `route` is a method and a path, such as `GET /v1/orders/{id}`.
pub fn measure(route: String, status: StatusCode, took: Duration) {
    let labels = [("route", route), ("status", status.as_str().to_owned())];
    metrics::histogram!("banyan_http_request_seconds", &labels).record(took);
}

/// Measures a request, and makes a problem document of its failure or its panic.
pub(super) async fn observe(
    method: Method,
    route: MatchedPath,
    serve: impl Future<Output = Result<Response>>,
) -> Response {
    let began = Instant::now();
    let mut response = catching(serve).await.into_response();
    // A client may make up any method, and each would be a series of its own.
    if matches!(method, Method::GET | Method::POST | Method::PUT | Method::PATCH | Method::DELETE) {
        measure([method.as_str(), route.as_str()].join(" "), response.status(), began.elapsed());
    }
    // For the edge, which names the request's span after it.
    response.extensions_mut().insert(route);
    response
}
