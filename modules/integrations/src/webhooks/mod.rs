//! Events as signed POSTs, by the Standard Webhooks specification.

mod signature;
mod targets;

use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use axum::http::{StatusCode, header};
use banyan_platform::now;
use banyan_platform::outbound::{Dependency, Repeat, http_client};
use futures_util::future::BoxFuture;
use ipnet::IpNet;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use url::Url;

use self::signature::Key;
use self::targets::Targets;
use crate::deliveries::{ATTEMPT_TIME, Carrier, Channel, Outcome, Parcel, event_types};

const AT_ONCE: u16 = 32;

/// `[integrations.webhooks.NAME]`
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Settings {
    /// Some receivers put a token in it.
    url: SecretString,
    secret: SecretString,
    /// Signs as well, while the receiver changes over.
    previous_secret: Option<SecretString>,
    /// Types, or the start of several followed by `*`.
    events: Vec<String>,
}

struct Endpoint {
    url: Url,
    keys: Vec<Key>,
    http: reqwest::Client,
    dependency: Dependency,
}

pub(crate) fn channel(name: &str, settings: Settings, allowed: &[IpNet]) -> anyhow::Result<Channel> {
    let (url, targets) = (Url::parse(settings.url.expose_secret()).context("url")?, Targets(allowed.into()));
    targets.check(&url).context("url")?;
    let mut keys = vec![Key::new(&settings.secret).context("secret")?];
    keys.extend(settings.previous_secret.as_ref().map(Key::new).transpose().context("previous_secret")?);
    let mut http = http_client().dns_resolver(targets);
    if url.scheme() == "http" {
        // So that the machine needs no certificates.
        http = http.tls_certs_only([]);
    }
    let dependency = Dependency::new(format!("webhook {name}"), AT_ONCE.into());
    Ok(Channel::new(name, matching(&settings.events)?, Endpoint { url, keys, http: http.build()?, dependency }))
}

fn matching(patterns: &[String]) -> anyhow::Result<BTreeSet<&'static str>> {
    ensure!(!patterns.is_empty(), "events: name at least one type");
    let mut types = BTreeSet::new();
    for pattern in patterns {
        let fits = |name: &&str| pattern.strip_suffix('*').map_or(name == pattern, |start| name.starts_with(start));
        let all = || event_types().collect::<Vec<_>>().join(", ");
        ensure!(event_types().any(|name| fits(&name)), "events: `{pattern}` matches none of {}", all());
        types.extend(event_types().filter(fits));
    }
    Ok(types)
}

impl Carrier for Endpoint {
    fn at_once(&self) -> u16 {
        AT_ONCE
    }

    fn send<'a>(&'a self, parcel: &'a Parcel) -> BoxFuture<'a, Outcome> {
        let post = move || async move {
            let (id, timestamp) = (parcel.event_id.to_string(), now().timestamp());
            let signatures: Vec<_> = self.keys.iter().map(|key| key.sign(&id, timestamp, &parcel.payload)).collect();
            let request = self.http.post(self.url.clone()).header(header::CONTENT_TYPE, "application/json");
            let request = request.header("webhook-id", id).header("webhook-timestamp", timestamp);
            Ok(request.header("webhook-signature", signatures.join(" ")).body(parcel.payload.clone()).send().await?)
        };
        Box::pin(async move {
            match self.dependency.call(ATTEMPT_TIME, Repeat::Never, post).await.map(|reply| reply.status()) {
                Ok(status) if status.is_success() => Outcome::Delivered(status.to_string()),
                Ok(status @ StatusCode::GONE) => Outcome::Gone(status.to_string()),
                Ok(status) => Outcome::Failed(status.to_string()),
                Err(error) => Outcome::Failed(error.to_string()),
            }
        })
    }
}
