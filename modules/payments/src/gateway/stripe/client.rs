//! Stripe's HTTP conventions: forms in, JSON out, lists in pages, and which errors are final.

use std::fmt;
use std::time::Duration;

use anyhow::ensure;
use banyan_platform::outbound::{self, Dependency, Repeat, Reply};
use banyan_platform::{Error, Result};
use reqwest::{Method, RequestBuilder, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::{Host, Url};

/// Pinned, so that the account's own default does not change what replies look like.
const VERSION: &str = "2025-03-31.basil";
const PATIENCE: Duration = Duration::from_secs(20);
const CALLS_AT_ONCE: usize = 200;

type Fields<'a> = [(&'a str, &'a str)];

pub(super) struct Client {
    http: reqwest::Client,
    dependency: Dependency,
    url: Url,
    secret_key: SecretString,
}

/// Stripe has said no, and would again. Its message is left out, as it can quote a token or a key.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Refusal {
    r#type: String,
    code: Option<String>,
    decline_code: Option<String>,
    param: Option<String>,
}

impl Refusal {
    pub(super) fn of_amount() -> Self {
        Self { r#type: "the amount is finer than Stripe counts".to_owned(), ..Self::default() }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.r#type)?;
        [&self.code, &self.decline_code, &self.param].into_iter().flatten().try_for_each(|word| write!(f, ", {word}"))
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::unavailable("Stripe refused a request").because(refusal)
    }
}

struct Response {
    status: StatusCode,
    should_retry: bool,
    body: Vec<u8>,
}

impl Reply for Response {
    fn is_failure(&self) -> bool {
        self.status.is_server_error()
    }
}

#[derive(Deserialize)]
struct Failure {
    error: Refusal,
}

#[derive(Deserialize)]
struct Page<T> {
    data: Vec<T>,
    has_more: bool,
}

impl Client {
    pub(super) fn new(url: Option<Url>, secret_key: SecretString) -> anyhow::Result<Self> {
        let url = url.map_or_else(|| "https://api.stripe.com".parse(), Ok)?;
        let is_loopback = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        ensure!(
            url.scheme() == "https" || url.scheme() == "http" && is_loopback,
            "payments.stripe.url: must be https, or http on this machine"
        );
        let (http, dependency) = (outbound::http_client().build()?, Dependency::new("stripe", CALLS_AT_ONCE));
        Ok(Self { http, dependency, url, secret_key })
    }

    pub(super) async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &Fields<'_>,
    ) -> Result<Result<T, Refusal>> {
        self.send(|| self.request(Method::GET, path).query(query)).await
    }

    pub(super) async fn post<T: DeserializeOwned>(
        &self,
        path: &[&str],
        key: Option<&str>,
        form: &Fields<'_>,
    ) -> Result<Result<T, Refusal>> {
        self.send(|| match (self.request(Method::POST, path).form(form), key) {
            (request, Some(key)) => request.header("idempotency-key", key),
            (request, None) => request,
        })
        .await
    }

    /// Every page, newest first.
    pub(super) async fn list<T: DeserializeOwned>(
        &self,
        what: &str,
        filter: &Fields<'_>,
        id: fn(&T) -> &String,
    ) -> Result<Result<Vec<T>, Refusal>> {
        let mut all = Vec::new();
        loop {
            let mut query = [filter, &[("limit", "100")]].concat();
            query.extend(all.last().map(|last| ("starting_after", id(last).as_str())));
            let page: Page<T> = match self.get(&[what], &query).await? {
                Ok(page) => page,
                Err(refusal) => return Ok(Err(refusal)),
            };
            all.extend(page.data);
            if !page.has_more {
                return Ok(Ok(all));
            }
        }
    }

    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.url.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().push("v1").extend(path);
        self.http.request(method, url).bearer_auth(self.secret_key.expose_secret()).header("stripe-version", VERSION)
    }

    /// The outer error is an unknown outcome.
    async fn send<T: DeserializeOwned>(&self, request: impl Fn() -> RequestBuilder) -> Result<Result<T, Refusal>> {
        let attempt = || async {
            let response = request().send().await?;
            let should_retry = response.headers().get("stripe-should-retry").is_some_and(|value| value == "true");
            Ok(Response { status: response.status(), should_retry, body: response.bytes().await?.into() })
        };
        let Response { status, should_retry, body } = self.dependency.call(PATIENCE, Repeat::Never, attempt).await?;
        let unreadable = |_| Error::unavailable(format!("Stripe answered {status} with a body that cannot be read"));
        if status.is_success() {
            return serde_json::from_slice(&body).map(Ok).map_err(unreadable);
        }
        let Failure { error } = serde_json::from_slice(&body).map_err(unreadable)?;
        match status.as_u16() {
            400 | 402 | 404 if !should_retry && error.r#type != "idempotency_error" => Ok(Err(error)),
            401 | 403 => Err(Error::unavailable(format!("Stripe answered {status}: check payments.stripe.secret_key"))),
            _ => Err(Error::unavailable(format!("Stripe answered {status}")).because(error)),
        }
    }
}
