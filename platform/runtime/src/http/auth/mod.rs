//! Who is calling. The edge asks once for each request; [`Access`](super::Access) then decides.

mod caller;
mod customers;

use std::sync::Arc;

use axum::http::{HeaderMap, header};
use secrecy::{ExposeSecret, SecretString};
use subtle::ConstantTimeEq;
use uuid::Uuid;

pub use self::caller::{Caller, ClientAddress, Staff};
pub use self::customers::{CustomerKeys, CustomerTokens};
use super::digest;
use crate::Result;

const GUEST: &str = "guest_";

/// A new bearer token that nobody can guess. Only a digest of it is ever stored.
pub fn guest_token() -> String {
    let mut random = [0; 32];
    getrandom::fill(&mut random).expect("the system has randomness");
    format!("{GUEST}{}", hex::encode(random))
}

fn guest(token: &str) -> Option<Caller> {
    let random = token.strip_prefix(GUEST).filter(|random| random.len() == 64)?;
    let id: Uuid = digest(&(GUEST, random));
    format!("{GUEST}{}", id.simple()).parse().ok().map(Caller::Guest)
}

pub struct Authenticator {
    keys: Vec<(SecretString, Caller)>,
    customers: CustomerTokens,
}

impl Authenticator {
    pub fn new(staff: Vec<(SecretString, Staff)>, service_token: SecretString, customers: CustomerTokens) -> Self {
        let staff = staff.into_iter().map(|(key, staff)| (key, Caller::Staff(Arc::new(staff))));
        Self { keys: staff.chain([(service_token, Caller::Service)]).collect(), customers }
    }

    /// Fails only if the identity provider's keys are needed and cannot be had.
    pub async fn identify(&self, headers: &HeaderMap) -> Result<Caller> {
        let Some(credentials) = headers.get(header::AUTHORIZATION) else { return Ok(Caller::Anonymous) };
        match credentials.to_str().ok().and_then(|text| text.split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => self.holder_of(token.trim_start()).await,
            _ => Ok(Caller::Unrecognised),
        }
    }

    async fn holder_of(&self, token: &str) -> Result<Caller> {
        let is_token = |key: &SecretString| bool::from(key.expose_secret().as_bytes().ct_eq(token.as_bytes()));
        let holder = self.keys.iter().find(|(key, _)| is_token(key)).map(|(_, caller)| caller.clone());
        match holder.or_else(|| guest(token)) {
            Some(caller) => Ok(caller),
            None => Ok(self.customers.verify(token).await?.map_or(Caller::Unrecognised, Caller::Customer)),
        }
    }
}
