//! Where each module's traffic goes.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use serde::Deserialize;
use url::Url;

/// By module.
pub type Routing = BTreeMap<String, Route>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Local,
    Remote,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Route {
    Local,
    Remote(Url),
}

impl Route {
    pub fn new(mode: Mode, url: Option<&str>) -> anyhow::Result<Self> {
        Ok(match mode {
            Mode::Local => Self::Local,
            Mode::Remote => Self::Remote(origin(
                url.context("is needed unless the mode is local; set it to the service's address")?,
            )?),
        })
    }
}

/// Paths are forwarded byte for byte, so the address of a service has none of its own.
fn origin(text: &str) -> anyhow::Result<Url> {
    const FORM: &str = "must be only a scheme, a host and a port, such as http://127.0.0.1:8081";
    let url = Url::parse(text).ok().context(FORM)?;
    let is_origin = url.as_str() == format!("{}/", url.origin().ascii_serialization());
    ensure!(is_origin && matches!(url.scheme(), "http" | "https"), FORM);
    Ok(url)
}
