//! Customers' JWTs, signed with the shop's own secret or by an OpenID Connect provider.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use banyan_types::CustomerId;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, Validation};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use tokio::sync::Mutex;
use tokio::time::Instant;
use url::Url;

use crate::outbound::{Dependency, Repeat, http_client};
use crate::{Error, Result};

/// How long a key that the provider has withdrawn may still be believed, while the provider answers.
const KEYS_LAST: Duration = Duration::from_secs(300);
/// Tokens with made-up key ids must not turn into requests to the provider.
const BETWEEN_FETCHES: Duration = Duration::from_secs(2);

pub enum CustomerKeys {
    Secret(SecretString),
    Jwks(Url),
}

pub struct CustomerTokens {
    keys: Keys,
    rules: Validation,
}

enum Keys {
    Secret(DecodingKey),
    Provider(Arc<Provider>),
}

#[derive(Deserialize)]
struct Claims {
    sub: CustomerId,
}

impl CustomerTokens {
    /// The issuer and the audience are each required of a token if they are given.
    pub fn new(keys: CustomerKeys, issuer: Option<&str>, audience: Option<&str>) -> anyhow::Result<Self> {
        let mut rules = Validation::new(Algorithm::HS256);
        (rules.leeway, rules.validate_nbf, rules.validate_aud) = (0, true, audience.is_some());
        rules.iss = issuer.map(|issuer| [issuer.to_owned()].into());
        rules.aud = audience.map(|audience| [audience.to_owned()].into());
        rules
            .required_spec_claims
            .extend(issuer.map(|_| "iss".to_owned()).into_iter().chain(audience.map(|_| "aud".to_owned())));
        let keys = match keys {
            CustomerKeys::Secret(secret) => Keys::Secret(DecodingKey::from_secret(secret.expose_secret().as_bytes())?),
            CustomerKeys::Jwks(url) => {
                // The provider's clock is not ours, and a token is used the moment that it is made.
                rules.leeway = 5;
                let (http, dependency) = (http_client().build()?, Dependency::new("the identity provider", 1));
                Keys::Provider(Arc::new(Provider {
                    url,
                    http,
                    dependency,
                    known: <_>::default(),
                    asked: <_>::default(),
                }))
            }
        };
        Ok(Self { keys, rules })
    }

    pub(super) async fn verify(&self, token: &str) -> Result<Option<CustomerId>> {
        let decode = |key, rules| jsonwebtoken::decode::<Claims>(token, key, rules).ok().map(|jwt| jwt.claims.sub);
        match &self.keys {
            Keys::Secret(key) => Ok(decode(key, &self.rules)),
            Keys::Provider(provider) => {
                let Ok(header) = jsonwebtoken::decode_header(token) else { return Ok(None) };
                let known = Box::pin(provider.keys(header.kid.as_deref())).await?;
                // Decoding refuses an algorithm that is not of the key's own family.
                let mut rules = self.rules.clone();
                rules.algorithms = vec![header.alg];
                Ok(known.named(header.kid.as_deref()).find_map(|key| decode(key, &rules)))
            }
        }
    }
}

struct Provider {
    url: Url,
    http: reqwest::Client,
    dependency: Dependency,
    known: ArcSwapOption<KeySet>,
    /// When it was last asked. Holding this is the turn to ask.
    asked: Mutex<Option<Instant>>,
}

struct KeySet {
    keys: Vec<(Option<String>, DecodingKey)>,
    fetched: Instant,
}

impl KeySet {
    fn named(&self, id: Option<&str>) -> impl Iterator<Item = &DecodingKey> {
        self.keys.iter().filter(move |(name, _)| id.is_none() || name.as_deref() == id).map(|(_, key)| key)
    }
}

impl Provider {
    /// Waits for the provider only for a key that is new. If it is down, the keys that it last gave stand.
    async fn keys(self: &Arc<Self>, id: Option<&str>) -> Result<Arc<KeySet>> {
        match self.known.load_full() {
            Some(known) if known.named(id).next().is_some() => {
                if known.fetched.elapsed() > KEYS_LAST && self.asked.try_lock().is_ok() {
                    tokio::spawn(Arc::clone(self).refresh());
                }
                Ok(known)
            }
            _ => {
                Arc::clone(self).refresh().await;
                self.known.load_full().ok_or_else(|| Error::unavailable("the identity provider cannot be reached"))
            }
        }
    }

    async fn refresh(self: Arc<Self>) {
        let mut asked = self.asked.lock().await;
        if asked.is_none_or(|at| at.elapsed() > BETWEEN_FETCHES) {
            match self.fetch().await {
                Ok(keys) => self.known.store(Some(Arc::new(keys))),
                Err(error) => tracing::warn!(%error, "cannot fetch auth.jwks_url"),
            }
            *asked = Some(Instant::now());
        }
    }

    async fn fetch(&self) -> Result<KeySet> {
        #[derive(Deserialize)]
        struct Document {
            keys: Vec<serde_json::Value>,
        }
        const TIME: Duration = Duration::from_secs(5);
        let get = || async { Ok(self.http.get(self.url.clone()).timeout(TIME).send().await?) };
        let document: Document =
            self.dependency.call(TIME, Repeat::OnFailure, get).await?.error_for_status()?.json().await?;
        // A kind of key that is not known here must not spoil the others, and a published secret is none.
        let usable = document.keys.into_iter().filter_map(|key| {
            let jwk: Jwk = serde_json::from_value(key).ok()?;
            let key = DecodingKey::from_jwk(&jwk).ok().filter(|key| key.family() != AlgorithmFamily::Hmac)?;
            Some((jwk.common.key_id, key))
        });
        Ok(KeySet { keys: usable.collect(), fetched: Instant::now() })
    }
}
