use std::fmt;
use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;

use banyan_types::stored_as_text;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// One e-mail address, with nothing in it that could name a second or break a header.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(value_type = String, format = Email, max_length = 254)]
pub struct Email(Arc<str>);

impl FromStr for Email {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_odd = |it: char| it.is_whitespace() || it.is_control() || "@<>()[],;:\\\"".contains(it);
        let is_part = |part: &str| !part.is_empty() && !part.contains(is_odd);
        match text.split_once('@') {
            Some((name, domain)) if text.len() <= 254 && is_part(name) && is_part(domain) => Ok(Self(text.into())),
            _ => Err("must be an e-mail address of at most 254 bytes, such as ann@example.com"),
        }
    }
}

impl TryFrom<String> for Email {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl Deref for Email {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Email {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

stored_as_text!(Email, |email| &**email);
