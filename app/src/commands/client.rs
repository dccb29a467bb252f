//! How a command talks to a running server.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use axum::body::Bytes;
use banyan_platform::outbound::http_client;
use futures_util::{Stream, StreamExt};
use reqwest::{Body, Method, RequestBuilder, Response};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use tokio::sync::Notify;
use tokio::time::timeout;
use url::Url;

use crate::config::{Config, Source};
use crate::state::{IfMissing, State};

/// How long the server may neither take nor give anything.
const SILENCE: Duration = Duration::from_secs(90);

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
        let mut http = http_client();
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
        heard(self.open(request).await?.json()).await
    }

    /// Takes as long as the body does, provided that it keeps moving.
    pub(super) async fn upload<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
        body: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
    ) -> anyhow::Result<T> {
        let moved = Arc::new(Notify::new());
        let mover = Arc::clone(&moved);
        let request = request.body(Body::wrap_stream(body.inspect(move |_| mover.notify_one())));
        heard(self.exchange(request, &moved).await?.json()).await
    }

    /// Leaves the body to be read, through [`heard`].
    pub(super) async fn open(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        self.exchange(request, &Notify::new()).await
    }

    /// A problem document becomes the error.
    async fn exchange(&self, request: RequestBuilder, moved: &Notify) -> anyhow::Result<Response> {
        let response = unless_silent(SILENCE, moved, request.send()).await;
        let response = response.with_context(|| format!("cannot reach the server at {}", self.url))?;
        let (status, path) = (response.status(), response.url().path().to_owned());
        if !status.is_success() {
            let problem: serde_json::Value = heard(response.json()).await.unwrap_or_default();
            bail!("{path} answered {status}: {}", problem["detail"].as_str().unwrap_or("no reason given"));
        }
        Ok(response)
    }
}

/// Waits for the next part of a reply.
pub(super) async fn heard<T>(part: impl Future<Output = reqwest::Result<T>>) -> anyhow::Result<T> {
    unless_silent(SILENCE, &Notify::new(), part).await
}

/// The time starts again whenever `moved` is notified. reqwest's own `read_timeout` runs on during an upload.
async fn unless_silent<T>(
    time: Duration,
    moved: &Notify,
    work: impl Future<Output = reqwest::Result<T>>,
) -> anyhow::Result<T> {
    let silence = async { while timeout(time, moved.notified()).await.is_ok() {} };
    tokio::select! {
        biased;
        outcome = work => Ok(outcome?),
        () = silence => bail!("the server has been silent for {time:?}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_upload_has_time_for_as_long_as_it_moves() {
        let (time, moved) = (Duration::from_millis(50), Notify::new());
        let upload = async {
            for _ in 0..20 {
                moved.notify_one();
                tokio::time::sleep(time / 10).await;
            }
            Ok(())
        };
        unless_silent(time, &moved, upload).await.unwrap();
        let stalled = unless_silent::<()>(time, &moved, std::future::pending()).await;
        assert_eq!(stalled.unwrap_err().to_string(), "the server has been silent for 50ms");
    }
}
