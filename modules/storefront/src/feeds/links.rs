//! The addresses that feeds point to.

use axum::http::{HeaderMap, StatusCode};
use banyan_platform::{Error, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use crate::settings::Settings;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Clone)]
pub(super) struct Links {
    /// With no slash at its end.
    pub base: String,
    product_path: String,
}

impl Links {
    /// To the shop if its address is set, and otherwise to this API, as the request reached it.
    pub(super) fn new(settings: &Settings, headers: &HeaderMap) -> Result<Self> {
        let (base, product_path) = match &settings.public_url {
            Some(url) => (url.to_string(), settings.product_path.as_str()),
            None => (origin(headers)?, "/v1/storefront/products/{sku}"),
        };
        Ok(Self { base: base.trim_end_matches('/').to_owned(), product_path: product_path.to_owned() })
    }

    pub(super) fn home(&self) -> String {
        format!("{}/", self.base)
    }

    pub(super) fn product(&self, sku: &str) -> String {
        self.base.clone() + &self.product_path.replace("{sku}", &encoded(sku))
    }
}

pub(super) fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// The headers are the caller's own words, so nothing is taken from them but a host and a port.
fn origin(headers: &HeaderMap) -> Result<String> {
    let first = |name: &str| Some(headers.get(name)?.to_str().ok()?.split(',').next()?.trim());
    let scheme = if first("x-forwarded-proto") == Some("https") { "https" } else { "http" };
    let is_plain =
        |host: &&str| host.len() <= 260 && host.chars().all(|it| it.is_ascii_alphanumeric() || ".-_:[]".contains(it));
    let host = first("x-forwarded-host").or_else(|| first("host")).filter(is_plain);
    let url = host.and_then(|host| Url::parse(&format!("{scheme}://{host}")).ok());
    url.map(String::from).ok_or_else(|| Error::new(StatusCode::BAD_REQUEST, "must be a host name").in_field("Host"))
}
