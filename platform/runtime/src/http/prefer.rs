use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use utoipa::IntoParams;
use utoipa::openapi::path::{Parameter, ParameterIn};

use super::header_parameter;
use crate::{Error, Result};

/// How long the caller would rather wait for the result: `Prefer: wait=N` of RFC 7240, or zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wait(pub Duration);

impl Wait {
    pub const LONGEST: Duration = Duration::from_secs(60);

    /// A preference that is not understood is ignored, as the RFC asks.
    pub fn of(headers: &axum::http::HeaderMap) -> Self {
        let preferences = headers.get_all("prefer").iter().filter_map(|value| value.to_str().ok());
        let seconds = preferences.flat_map(|value| value.split([',', ';'])).find_map(|preference| {
            let (name, value) = preference.split_once('=')?;
            name.trim().eq_ignore_ascii_case("wait").then(|| value.trim().trim_matches('"').parse().ok())?
        });
        Self(Duration::from_secs(seconds.unwrap_or(0)).min(Self::LONGEST))
    }
}

impl<S: Sync> FromRequestParts<S> for Wait {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Ok(Self::of(&parts.headers))
    }
}

impl IntoParams for Wait {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        vec![header_parameter(
            "Prefer",
            false,
            "`wait=N` holds the reply for up to N seconds (60 at most), until the work is done.",
        )]
    }
}
