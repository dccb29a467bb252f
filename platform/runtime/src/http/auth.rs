//! Who is calling. The edge asks once for each request; [`Access`](super::Access) then decides.

use std::fmt;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use banyan_types::CustomerId;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use subtle::ConstantTimeEq;

use crate::Error;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Caller {
    Anonymous,
    /// Sent credentials that are wrong or have expired.
    Unrecognised,
    Customer(CustomerId),
    /// Holds the staff key of that name.
    Staff(Arc<str>),
    /// Another Banyan process.
    Service,
}

impl Caller {
    pub fn is_staff(&self) -> bool {
        matches!(self, Self::Staff(_))
    }
}

/// How histories name whoever acted.
impl fmt::Display for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Anonymous | Self::Unrecognised => f.write_str("anonymous"),
            Self::Customer(_) => f.write_str("customer"),
            Self::Staff(name) => write!(f, "staff:{name}"),
            Self::Service => f.write_str("service"),
        }
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Error> {
        Ok(parts.extensions.get().cloned().unwrap_or(Self::Anonymous))
    }
}

#[derive(Clone)]
pub struct Secrets {
    pub admin_key: SecretString,
    pub jwt_secret: SecretString,
    pub service_token: SecretString,
}

pub struct Authenticator {
    keys: Vec<(SecretString, Caller)>,
    jwt_key: DecodingKey,
    jwt_rules: Validation,
}

#[derive(Deserialize)]
struct Claims {
    sub: CustomerId,
}

impl Authenticator {
    pub fn new(secrets: &Secrets) -> anyhow::Result<Self> {
        let mut jwt_rules = Validation::new(Algorithm::HS256);
        jwt_rules.leeway = 0;
        jwt_rules.validate_nbf = true;
        // The secret is this shop's own, so whatever it signed was meant for this shop.
        jwt_rules.validate_aud = false;
        let keys = vec![
            (secrets.admin_key.clone(), Caller::Staff("admin".into())),
            (secrets.service_token.clone(), Caller::Service),
        ];
        Ok(Self { keys, jwt_key: DecodingKey::from_secret(secrets.jwt_secret.expose_secret().as_bytes())?, jwt_rules })
    }

    pub fn identify(&self, headers: &HeaderMap) -> Caller {
        let Some(credentials) = headers.get(header::AUTHORIZATION) else { return Caller::Anonymous };
        match credentials.to_str().ok().and_then(|text| text.split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => self.holder_of(token.trim_start()),
            _ => Caller::Unrecognised,
        }
    }

    pub fn holder_of(&self, token: &str) -> Caller {
        let is_token = |key: &SecretString| bool::from(key.expose_secret().as_bytes().ct_eq(token.as_bytes()));
        if let Some((_, caller)) = self.keys.iter().find(|(key, _)| is_token(key)) {
            return caller.clone();
        }
        jsonwebtoken::decode::<Claims>(token, &self.jwt_key, &self.jwt_rules)
            .map_or(Caller::Unrecognised, |jwt| Caller::Customer(jwt.claims.sub))
    }
}
