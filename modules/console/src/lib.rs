//! The operator's web page. It has no schema and no business rule: its scripts call the public API
//! through `/console/api`, where the session cookie is exchanged for the staff key inside it.

mod files;
mod session;

use axum::body::Body;
use axum::extract::Request;
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use banyan_platform::{Error, Result, now};
use secrecy::SecretString;

use crate::session::Sessions;

/// Nothing runs or loads but the console's own files, and no string can become markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

/// All that the API hears of a browser's headers. The cookie goes no further than here.
const PASSED_ON: [&str; 6] =
    ["content-length", "content-type", "idempotency-key", "if-match", "prefer", "x-forwarded-for"];

pub struct Console {
    sessions: Sessions,
}

impl Console {
    /// Processes with the same `secret` honour each other's sessions.
    pub fn new(secret: &SecretString) -> Self {
        Self { sessions: Sessions::new(secret) }
    }

    pub fn owns(path: &str) -> bool {
        path.strip_prefix("/console").is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// `api` answers a request as it would any client's, so a key can do no more here than anywhere else.
    pub async fn serve<F: Future<Output = Response>>(
        &self,
        request: Request,
        api: impl FnOnce(Request) -> F,
    ) -> Response {
        let mut response = self.route(request, api).await.into_response();
        for (name, value) in [
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "same-origin"),
            (header::CACHE_CONTROL, "no-store"),
        ] {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        response
    }

    async fn route<F: Future<Output = Response>>(
        &self,
        request: Request,
        api: impl FnOnce(Request) -> F,
    ) -> Result<Response> {
        let (uri, headers) = (request.uri().clone(), request.headers());
        let target = uri.path_and_query().and_then(|it| it.as_str().strip_prefix("/console/api"));
        if let Some(target) = target.filter(|target| target.starts_with("/v1/")) {
            check_origin(headers)?;
            let key = self.sessions.key_in(headers, now()).ok_or_else(signed_out)?;
            return Ok(api(under(key, target, request)?).await);
        }
        match (request.method().clone(), uri.path()) {
            (Method::GET, "/console/") => Ok(Redirect::permanent("/console").into_response()),
            (Method::GET | Method::HEAD, path) => files::get(path).ok_or_else(|| Error::not_found("page")),
            (Method::POST, "/console/session") => {
                check_origin(headers)?;
                let key = headers.get(header::AUTHORIZATION).cloned().ok_or_else(signed_out)?;
                let cookie = self.sessions.begin(&key, headers, now())?;
                let mut question = Request::new(Body::empty());
                *question.headers_mut() = headers.clone();
                question.headers_mut().remove(header::CONTENT_LENGTH);
                let answer = api(under(key, "/v1/system/key", question)?).await;
                Ok((answer.status().is_success().then_some([(header::SET_COOKIE, cookie)]), answer).into_response())
            }
            (Method::DELETE, "/console/session") => {
                check_origin(headers)?;
                Ok((StatusCode::NO_CONTENT, [(header::SET_COOKIE, Sessions::end(headers))]).into_response())
            }
            _ => Err(Error::not_found("route")),
        }
    }
}

/// The same request, for the API's `target` and with a key for credentials.
fn under(mut key: HeaderValue, target: &str, request: Request) -> Result<Request> {
    let (mut head, body) = request.into_parts();
    head.uri = target.parse().map_err(Error::fault)?;
    let sent = std::mem::take(&mut head.headers);
    for name in PASSED_ON.map(HeaderName::from_static) {
        sent.get_all(&name).iter().for_each(|value| _ = head.headers.append(&name, value.clone()));
    }
    key.set_sensitive(true);
    head.headers.insert(header::AUTHORIZATION, key);
    Ok(Request::from_parts(head, body))
}

/// `SameSite` lets in other ports and sibling hosts. But a page of another origin cannot add a header
/// without a preflight, which is never granted, and the browser says where a request comes from.
fn check_origin(headers: &HeaderMap) -> Result<()> {
    if headers.contains_key("banyan-console") && headers.get("sec-fetch-site").is_none_or(|site| site == "same-origin")
    {
        return Ok(());
    }
    Err(Error::new(StatusCode::FORBIDDEN, "this request did not come from the console's own page"))
}

fn signed_out() -> Error {
    Error::new(StatusCode::UNAUTHORIZED, "sign in with a staff key")
}
