//! How a command talks to a running server.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, bail};
use banyan_platform::outbound::http_client;
use reqwest::{Method, RequestBuilder, Response};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use url::Url;

use crate::config::{Config, Source};
use crate::state::{IfMissing, State};

/// The URL at which this machine reaches a server that listens on `address`.
pub(crate) fn url_of(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    format!("http://{address}")
}

/// The flag of every command that needs a running server.
#[derive(clap::Args)]
pub(super) struct Target {
    /// The server to ask [default: the one in the configuration]
    #[arg(long, value_name = "URL")]
    server: Option<Url>,
}

impl Target {
    pub(super) fn url(&self, config: &Config) -> anyhow::Result<Url> {
        Ok(self.server.clone().map_or_else(|| url_of(config.server.listen).parse(), Ok)?)
    }

    pub(super) fn client(&self, source: &Source) -> anyhow::Result<Client> {
        let config = source.load_access()?;
        Client::new(self.url(&config)?.as_str(), State { config: &config, if_missing: IfMissing::Fail }.admin_key()?)
    }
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

    pub(crate) async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> anyhow::Result<T> {
        Ok(self.open(request).await?.json().await?)
    }

    /// Leaves the body to be read. A problem document becomes the error.
    pub(crate) async fn open(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let response = request.send().await.with_context(|| format!("cannot reach the server at {}", self.url))?;
        let (status, path) = (response.status(), response.url().path().to_owned());
        if !status.is_success() {
            let problem: serde_json::Value = response.json().await.unwrap_or_default();
            bail!("{path} answered {status}: {}", problem["detail"].as_str().unwrap_or("no reason given"));
        }
        Ok(response)
    }
}
