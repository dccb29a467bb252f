//! An HTTP intermediary by RFC 9110. Bodies stream through, and a request is never sent twice.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, to_bytes};
use axum::extract::Request;
use axum::http::header::{self, HeaderMap, HeaderName, HeaderValue};
use axum::http::{StatusCode, Version};
use axum::response::Response;
use banyan_platform::api::Peer;
use banyan_platform::http::{Wait, digest};
use banyan_platform::{Error, Result, Trace, deadline};
use secrecy::{ExposeSecret, SecretString};
use subtle::ConstantTimeEq;

const FORWARDED: HeaderName = HeaderName::from_static("banyan-forwarded");
const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
const FORWARDED_PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");
const TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");

/// Headers that belong to one connection. `Expect` has been answered by this server.
static HOP_BY_HOP: [HeaderName; 9] = [
    header::CONNECTION,
    HeaderName::from_static("keep-alive"),
    HeaderName::from_static("proxy-connection"),
    header::PROXY_AUTHENTICATE,
    header::PROXY_AUTHORIZATION,
    header::TE,
    header::TRANSFER_ENCODING,
    header::UPGRADE,
    header::EXPECT,
];

#[derive(Clone)]
pub struct Forwarder {
    /// Shows another Banyan process that a request has passed this one's edge, without giving the token away.
    seal: HeaderValue,
}

impl Forwarder {
    pub(crate) fn new(service_token: &SecretString) -> Self {
        let seal = digest(&(FORWARDED.as_str(), service_token.expose_secret())).simple().to_string();
        Self { seal: seal.try_into().expect("hex digits make a header") }
    }

    /// Whether a Banyan process with the same service token has forwarded this request.
    pub fn has_sealed(&self, headers: &HeaderMap) -> bool {
        headers.get(FORWARDED).is_some_and(|seal| seal.as_bytes().ct_eq(self.seal.as_bytes()).into())
    }

    /// Whether any Banyan process has, or claims to.
    pub(crate) fn has_passed(headers: &HeaderMap) -> bool {
        headers.contains_key(FORWARDED)
    }
}

/// A service that requests are forwarded to.
#[derive(Clone)]
pub(crate) struct Upstream {
    pub forwarder: Forwarder,
    pub peer: Arc<Peer>,
    pub patience: Duration,
}

impl Upstream {
    pub(crate) async fn forward(&self, mut request: Request, client: IpAddr) -> Result<Response> {
        if Forwarder::has_passed(request.headers()) {
            let why = "this request was forwarded to a process that does not host its module; check modules.*.url";
            return Err(Error::new(StatusCode::LOOP_DETECTED, why));
        }
        let trace = request.extensions().get::<Trace>().copied();
        let version = std::mem::replace(request.version_mut(), Version::HTTP_11);
        let headers = request.headers_mut();
        let is_chunked = headers.contains_key(header::TRANSFER_ENCODING);
        pass_on(headers, version);
        if is_chunked {
            // Said outright, or the body of a GET or DELETE would be dropped.
            headers.insert(header::TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
        }
        headers.insert(FORWARDED, self.forwarder.seal.clone());
        if let Some(host) = headers.remove(header::HOST) {
            headers.insert(FORWARDED_HOST, host);
        }
        // Banyan itself listens on plain HTTP; whatever ends TLS in front of it has said so.
        headers.entry(FORWARDED_PROTO).or_insert(HeaderValue::from_static("http"));
        let earlier = headers.get_all(FORWARDED_FOR).iter().filter_map(|value| value.to_str().ok());
        let chain = earlier.fold(String::new(), |chain, hop| chain + hop + ", ") + &client.to_string();
        headers.insert(FORWARDED_FOR, chain.try_into().map_err(Error::fault)?);
        if let Some(trace) = trace {
            headers.insert(TRACEPARENT, trace.traceparent().try_into().map_err(Error::fault)?);
        }

        let patience = deadline::remaining().unwrap_or(self.patience + Wait::of(headers).0);
        let mut response = self.peer.forward(request, patience).await?.map(Body::new);
        let version = std::mem::replace(response.version_mut(), Version::HTTP_11);
        pass_on(response.headers_mut(), version);
        Ok(response)
    }

    /// The whole body of one of its replies.
    pub(crate) async fn read(&self, body: Body, limit: usize) -> Result<Bytes> {
        let body = deadline::within(self.patience, to_bytes(body, limit)).await;
        body.ok_or_else(|| Error::timed_out(self.peer.module()))?.map_err(|error| self.peer.broke_off().because(error))
    }
}

/// Drops what was meant for the last connection alone, and records this hop.
fn pass_on(headers: &mut HeaderMap, received: Version) {
    let named =
        headers.get_all(header::CONNECTION).iter().flat_map(|value| value.as_bytes().split(|byte| *byte == b','));
    let named: Vec<_> = named.filter_map(|name| HeaderName::from_bytes(name.trim_ascii()).ok()).collect();
    if headers.contains_key(header::TRANSFER_ENCODING) {
        headers.remove(header::CONTENT_LENGTH);
    }
    HOP_BY_HOP.iter().chain(&named).for_each(|name| _ = headers.remove(name));
    let via = if received == Version::HTTP_10 { "1.0 banyan" } else { "1.1 banyan" };
    headers.append(header::VIA, HeaderValue::from_static(via));
}
