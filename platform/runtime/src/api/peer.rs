//! A module in another process.

use std::time::Duration;

use anyhow::Context;
use axum::body::{Body, Bytes, HttpBody};
use axum::http::uri::{Authority, PathAndQuery, Scheme};
use axum::http::{HeaderValue, Method, Request, Response, StatusCode, Uri, header};
use futures_util::future::BoxFuture;
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::upload;
use crate::http::Wait;
use crate::outbound::{Circuit, Dependency, Repeat};
use crate::{Error, Result, deadline};

/// The most that one call or its reply may hold.
pub(super) const BODY_LIMIT: usize = 128 << 20;

const LONGEST_UPLOAD: Duration = Duration::from_secs(3600);

pub struct Peer {
    module: &'static str,
    url: Url,
    scheme: Scheme,
    authority: Authority,
    bearer: HeaderValue,
    transport: Transport,
    /// Apart, so that a flood of public requests leaves room for sagas.
    api: Dependency,
    routes: Dependency,
}

/// Apart, so that a plain peer needs no certificates on the machine.
enum Transport {
    Plain(Client<HttpConnector, Body>),
    Tls(Client<HttpsConnector<HttpConnector>, Body>),
}

impl Peer {
    pub fn new(module: &'static str, url: &Url, service_token: &SecretString) -> anyhow::Result<Self> {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        connector.set_connect_timeout(Some(Duration::from_secs(2)));
        connector.enforce_http(false);
        let mut client = Client::builder(TokioExecutor::new());
        // Shorter than servers keep an idle connection, so none is reused just as it closes.
        client.pool_timer(TokioTimer::new()).pool_idle_timeout(Duration::from_secs(4));
        let scheme: Scheme = url.scheme().parse()?;
        let transport = if scheme == Scheme::HTTPS {
            let provider = rustls::crypto::aws_lc_rs::default_provider();
            let tls = HttpsConnectorBuilder::new().with_provider_and_platform_verifier(provider);
            let tls = tls.context("cannot load this machine's certificates")?;
            Transport::Tls(client.build(tls.https_only().enable_http1().wrap_connector(connector)))
        } else {
            Transport::Plain(client.build(connector))
        };
        let mut bearer = HeaderValue::try_from(format!("Bearer {}", service_token.expose_secret()))?;
        bearer.set_sensitive(true);
        let (api, routes) = (Dependency::new(module, 256), Dependency::new(format!("/v1/{module}"), 1024));
        Ok(Self {
            module,
            url: url.clone(),
            scheme,
            authority: url.authority().parse()?,
            bearer,
            transport,
            api,
            routes,
        })
    }

    pub fn module(&self) -> &'static str {
        self.module
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    /// The worse of its two breakers.
    pub fn circuit(&self) -> Circuit {
        Some(self.api.circuit()).filter(|api| *api != Circuit::Closed).unwrap_or_else(|| self.routes.circuit())
    }

    /// Sends a public request on, and waits that long for its reply to begin, not counting the time
    /// that the client takes over the body. Only a read with no body is ever sent twice.
    pub async fn forward(&self, request: Request<Body>, time: Duration) -> Result<Response<Incoming>> {
        if !request.body().is_end_stream() {
            return self.upload(request, time).await;
        }
        let head = request.into_parts().0;
        let is_read = matches!(head.method, Method::GET | Method::HEAD) && Wait::of(&head.headers).0.is_zero();
        let repeat = if is_read { Repeat::Hedged } else { Repeat::Never };
        self.routes.call(time, repeat, || self.send(Request::from_parts(head.clone(), Body::empty()))).await
    }

    async fn upload(&self, request: Request<Body>, time: Duration) -> Result<Response<Incoming>> {
        let (mut head, body) = request.into_parts();
        // Only a deadline of the caller's is passed on, since ours moves with the upload.
        deadline::send(&mut head.headers);
        let (body, overdue) = upload::timed(body, time);
        let mut attempt = Some(async {
            tokio::select! {
                reply = self.exchange(Request::from_parts(head, body)) => reply,
                () = overdue => Err(Error::timed_out(self.module)),
            }
        });
        self.routes.call(LONGEST_UPLOAD, Repeat::Never, || attempt.take().expect("it is sent once")).await
    }

    async fn send(&self, mut request: Request<Body>) -> Result<Response<Incoming>> {
        deadline::send(request.headers_mut());
        self.exchange(request).await
    }

    async fn exchange(&self, mut request: Request<Body>) -> Result<Response<Incoming>> {
        let path = request.uri().path_and_query().cloned().unwrap_or(PathAndQuery::from_static("/"));
        let uri = Uri::builder().scheme(self.scheme.clone()).authority(self.authority.clone()).path_and_query(path);
        *request.uri_mut() = uri.build().map_err(Error::fault)?;
        let sent = match &self.transport {
            Transport::Plain(client) => client.request(request),
            Transport::Tls(client) => client.request(request),
        };
        sent.await.map_err(|error| {
            let failure = if error.is_connect() {
                Error::unavailable(format!("{} cannot be reached", self.module))
            } else if is_clients_fault(&error) {
                return Error::new(StatusCode::BAD_REQUEST, "the body broke off");
            } else {
                self.broke_off()
            };
            failure.because(anyhow::Error::new(error))
        })
    }

    /// Boxed, or each API's crate would compile an HTTP client of its own.
    pub(super) fn call<'a>(
        &'a self,
        operation: &'a str,
        (time, repeat): (Duration, Repeat),
        body: Vec<u8>,
    ) -> BoxFuture<'a, Result<Bytes>> {
        Box::pin(async move {
            let body = Bytes::from(body);
            let (head, body) = self.api.call(time, repeat, || self.post(operation, body.clone())).await?.into_parts();
            if head.status != StatusCode::OK {
                let problem = String::from_utf8_lossy(&body[..body.len().min(300)]);
                return Err(Error::unavailable(format!("{} answered {}", self.module, head.status)).because(problem));
            }
            Ok(body)
        })
    }

    async fn post(&self, operation: &str, body: Bytes) -> Result<Response<Bytes>> {
        let request = Request::post(format!("/internal/{}/{operation}", self.module))
            .header(header::AUTHORIZATION, &self.bearer)
            .header(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))
            .body(body.into())
            .map_err(Error::fault)?;
        let (head, body) = self.send(request).await?.into_parts();
        let body = axum::body::to_bytes(Body::new(body), BODY_LIMIT).await.map_err(|e| self.broke_off().because(e))?;
        Ok(Response::from_parts(head, body))
    }

    pub fn broke_off(&self) -> Error {
        Error::new(StatusCode::BAD_GATEWAY, format!("{} broke off; the outcome is unknown", self.module))
    }
}

/// A client that gives up its upload must not open the service's breaker.
fn is_clients_fault(error: &dyn std::error::Error) -> bool {
    std::iter::successors(error.source(), |cause| cause.source()).any(|cause| cause.is::<axum::Error>())
}
