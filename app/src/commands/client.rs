//! How a command talks to a running server.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, bail};
use banyan_platform::outbound::http_client;
use reqwest::{Method, RequestBuilder};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;

/// The URL at which this machine reaches a server that listens on `address`.
pub(crate) fn url_of(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    format!("http://{address}")
}

/// Calls the public API with the admin key.
pub(crate) struct Client {
    http: reqwest::Client,
    url: String,
    admin_key: SecretString,
}

impl Client {
    pub(crate) fn new(url: &str, admin_key: SecretString) -> anyhow::Result<Self> {
        let mut http = http_client().read_timeout(Duration::from_secs(90));
        if url.starts_with("http:") {
            // So that the machine needs no certificates.
            http = http.tls_certs_only([]);
        }
        Ok(Self { http: http.build()?, url: url.trim_end_matches('/').to_owned(), admin_key })
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url)).bearer_auth(self.admin_key.expose_secret())
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<T> {
        self.send(self.request(Method::GET, path)).await
    }

    /// A problem document becomes the error.
    pub(crate) async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> anyhow::Result<T> {
        let response = request.send().await.with_context(|| format!("cannot reach the server at {}", self.url))?;
        let (status, path) = (response.status(), response.url().path().to_owned());
        if !status.is_success() {
            let problem: serde_json::Value = response.json().await.unwrap_or_default();
            bail!("{path} answered {status}: {}", problem["detail"].as_str().unwrap_or("no reason given"));
        }
        Ok(response.json().await?)
    }
}
