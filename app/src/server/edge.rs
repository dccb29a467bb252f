//! What happens to every request once, before any module sees it.

use std::net::IpAddr;

use axum::Router;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use banyan_platform::http::{Access, Authenticator, Caller};
use banyan_platform::{Result, Trace};
use banyan_proxy::Proxy;
use tower::ServiceExt;
use tracing::Instrument;

use super::RateLimit;

pub(super) struct Edge {
    pub authenticator: Authenticator,
    pub rate_limit: RateLimit,
    pub proxy: Proxy,
    /// The routes that belong to no module.
    pub system: Router,
}

impl Edge {
    pub(super) async fn serve(&self, mut request: Request, client: IpAddr) -> Response {
        let parent = request.headers().get("traceparent").and_then(|value| value.to_str().ok()?.parse().ok());
        let trace = Trace { hops: 0, ..parent.unwrap_or_else(Trace::start) };
        let caller = self.authenticator.identify(request.headers());
        if let Err(refusal) = self.admit(&request, &caller, client) {
            return refusal.into_response();
        }
        request.extensions_mut().insert(trace);
        request.extensions_mut().insert(caller);

        let span = tracing::info_span!("request", trace_id = trace.id_in_hex());
        match self.proxy.owner(request.uri().path()) {
            Some(module) => self.proxy.serve(module, request, client).instrument(span).await,
            None => self.system.clone().oneshot(request).instrument(span).await.into_response(),
        }
    }

    fn admit(&self, request: &Request, caller: &Caller, client: IpAddr) -> Result<()> {
        match request.uri().path() {
            "/healthz" | "/readyz" => Ok(()),
            // Checked here too, so that it holds whatever a module is forwarded to.
            path if path.starts_with("/internal/") => Access::Services.admit(caller),
            _ if self.proxy.forwarder().has_sealed(request.headers()) => Ok(()),
            _ => self.rate_limit.admit(caller, client),
        }
    }
}
