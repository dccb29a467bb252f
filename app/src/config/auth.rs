use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use secrecy::SecretString;
use serde::Deserialize;
use url::Url;

use crate::modules;

/// `[auth]`
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Auth {
    pub admin_key: Option<SecretString>,
    pub jwt_secret: Option<SecretString>,
    pub service_token: Option<SecretString>,
    pub jwks_url: Option<Url>,
    pub issuer: Option<String>,
    pub audience: Option<String>,
    /// By the name that histories show.
    pub staff: BTreeMap<String, StaffKey>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StaffKey {
    pub key: SecretString,
    /// All of them, if absent.
    pub modules: Option<Vec<String>>,
    #[serde(default)]
    pub read_only: bool,
}

impl Auth {
    pub(super) fn check(&self) -> anyhow::Result<()> {
        ensure!(!self.staff.contains_key("admin"), "auth.staff.admin: that name is auth.admin_key's; choose another");
        for (name, staff) in &self.staff {
            let mut names = staff.modules.iter().flatten();
            names
                .try_for_each(|module| modules::find(module).map(drop))
                .with_context(|| format!("auth.staff.{name}.modules"))?;
        }
        if let Some(url) = &self.jwks_url {
            let is_local = matches!(url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]"));
            ensure!(
                url.scheme() == "https" || is_local,
                "auth.jwks_url: must be https, as whoever answers it can sign in as anyone"
            );
            ensure!(self.jwt_secret.is_none(), "auth.jwt_secret: is not used with auth.jwks_url; remove one of them");
            ensure!(
                self.issuer.is_some() && self.audience.is_some(),
                "auth.jwks_url: needs auth.issuer and auth.audience, or tokens made for other applications would pass"
            );
        }
        Ok(())
    }
}
