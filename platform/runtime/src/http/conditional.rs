//! Optimistic locking over HTTP: an entity's version is its `ETag`, and `If-Match` guards an edit.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::IntoParams;
use utoipa::openapi::path::{Parameter, ParameterIn};

use super::Json;
use super::extract::header_parameter;
use crate::{Error, Result};

/// A JSON reply, with that version as its `ETag`.
pub struct Versioned<T>(pub i64, pub T);

impl<T: Serialize> IntoResponse for Versioned<T> {
    fn into_response(self) -> Response {
        ([(header::ETAG, format!("\"{}\"", self.0))], Json(self.1)).into_response()
    }
}

/// The versions that an edit may apply to.
#[derive(Clone, Debug, Default)]
pub enum IfMatch {
    /// No header: any version, or none.
    #[default]
    Always,
    Existing,
    OneOf(Vec<i64>),
}

impl IfMatch {
    /// `current` is `None` if there is no such entity.
    pub fn check(&self, current: Option<i64>) -> Result<()> {
        let refuse = |why| Err(Error::new(StatusCode::PRECONDITION_FAILED, why).in_field("If-Match"));
        match (self, current) {
            (Self::Always, _) | (Self::Existing, Some(_)) => Ok(()),
            (Self::OneOf(versions), Some(current)) if versions.contains(&current) => Ok(()),
            (_, Some(current)) => refuse(format!("it has changed, and its ETag is now \"{current}\"")),
            (_, None) => refuse("it does not exist".to_owned()),
        }
    }
}

impl<S: Sync> FromRequestParts<S> for IfMatch {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let headers = parts.headers.get_all(header::IF_MATCH).iter();
        let tags: Vec<_> =
            headers.flat_map(|value| value.to_str().unwrap_or_default().split(',')).map(str::trim).collect();
        Ok(match tags[..] {
            [] => Self::Always,
            ["*"] => Self::Existing,
            _ => Self::OneOf(tags.iter().filter_map(|tag| tag.trim_matches('"').parse().ok()).collect()),
        })
    }
}

impl IntoParams for IfMatch {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        vec![header_parameter("If-Match", false, "Apply this only if the `ETag` is still that one; else 412.")]
    }
}
