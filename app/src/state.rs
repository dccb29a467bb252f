//! The state folder: what Banyan makes for itself where the configuration is silent.

use std::collections::HashSet;
use std::fs::{self, DirBuilder};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};
use banyan_platform::db::Databases;
use banyan_platform::http::{Authenticator, CustomerKeys, CustomerTokens, Staff};
use banyan_postgres::PrivatePostgres;
use secrecy::{ExposeSecret, SecretString};
use sqlx::postgres::PgConnectOptions;

use crate::config::Config;

/// Stands in for a URL, and asks for a database in the private Postgres.
const PRIVATE: &str = "private";
/// The shortest secret that a server on a network accepts.
const STRONG: usize = 16;

/// Only the monolith makes what is missing. Any other process would make something that no one else has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum IfMissing {
    Create,
    Fail,
}

pub(crate) struct State<'a> {
    pub config: &'a Config,
    pub if_missing: IfMissing,
}

impl State<'_> {
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.config.server.state_dir.join(name)
    }

    pub(crate) fn authenticator(&self) -> anyhow::Result<Authenticator> {
        let auth = &self.config.auth;
        let mut staff = vec![(self.admin_key()?, Staff { name: "admin".to_owned(), modules: None, read_only: false })];
        let service_token = self.service_token()?;
        let mut used = HashSet::from([staff[0].0.expose_secret().to_owned()]);
        ensure!(
            used.insert(service_token.expose_secret().to_owned()),
            "auth.service_token: must differ from auth.admin_key"
        );
        for (name, given) in &auth.staff {
            let key = self.secret(&format!("staff.{name}.key"), Some(&given.key))?;
            ensure!(
                used.insert(key.expose_secret().to_owned()),
                "auth.staff.{name}.key: must differ from every other key"
            );
            staff.push((key, Staff { name: name.clone(), modules: given.modules.clone(), read_only: given.read_only }));
        }
        let keys = match &auth.jwks_url {
            Some(url) => CustomerKeys::Jwks(url.clone()),
            None => CustomerKeys::Secret(self.secret("jwt_secret", auth.jwt_secret.as_ref())?),
        };
        let customers = CustomerTokens::new(keys, auth.issuer.as_deref(), auth.audience.as_deref())?;
        Ok(Authenticator::new(staff, service_token, customers))
    }

    pub(crate) fn service_token(&self) -> anyhow::Result<SecretString> {
        self.secret("service_token", self.config.auth.service_token.as_ref())
    }

    pub(crate) fn admin_key(&self) -> anyhow::Result<SecretString> {
        self.secret("admin_key", self.config.auth.admin_key.as_ref())
    }

    fn secret(&self, name: &str, configured: Option<&SecretString>) -> anyhow::Result<SecretString> {
        let file = self.path(name);
        let secret = match configured {
            Some(secret) => secret.expose_secret().to_owned(),
            None => {
                if self.if_missing == IfMissing::Create && !file.exists() {
                    self.generate(&file).with_context(|| format!("cannot write {}", file.display()))?;
                }
                let hint = || format!("auth.{name}: set it to the server's, or run where {} is", file.display());
                fs::read_to_string(&file).with_context(hint)?
            }
        };
        // A secret that came from a file often ends in a newline, which no header can hold.
        let secret = secret.trim();
        let shortest = if self.config.server.is_exposed() { STRONG } else { 1 };
        ensure!(secret.len() >= shortest, "auth.{name}: is too short; `openssl rand -hex 32` makes a good one");
        Ok(secret.into())
    }

    /// Appears whole or not at all, and of two processes that start at once, the first wins.
    fn generate(&self, file: &Path) -> anyhow::Result<()> {
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(|error| anyhow!("no randomness: {error}"))?;
        let mut draft = tempfile::NamedTempFile::new_in(self.folder()?)?;
        writeln!(draft, "{}", hex::encode(random))?;
        draft.as_file().sync_all()?;
        match draft.persist_noclobber(file) {
            Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => Err(lost.into()),
            _ => Ok(()),
        }
    }

    fn folder(&self) -> anyhow::Result<&Path> {
        let folder = &self.config.server.state_dir;
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        Ok(folder)
    }

    /// The private Postgres, if one is used, runs for as long as it is held. This blocks.
    pub(crate) fn databases(&self) -> anyhow::Result<(Databases, Option<Arc<PrivatePostgres>>)> {
        let (config, exposed) = (self.config, self.config.server.is_exposed());
        let mut urls: Vec<_> = config.databases.iter().map(|(name, url)| (&**name, url.expose_secret())).collect();
        ensure!(
            !(exposed && urls.is_empty()),
            "databases.main: a server that other machines can reach does not make up a database; set \
             DATABASE_URL, or set databases.main = \"{PRIVATE}\" for one in the state folder"
        );
        // A process whose modules have all moved needs no `main`.
        let has_private = self.if_missing == IfMissing::Create || self.path("postgres").exists();
        if !config.databases.contains_key("main") && !exposed && (has_private || urls.is_empty()) {
            urls.push(("main", PRIVATE));
        }
        if let Some(name) = config.postgres.replicas.keys().find(|name| urls.iter().all(|(known, _)| known != name)) {
            bail!("postgres.replicas.{name}: there is no such name in [databases]");
        }
        let private = urls.iter().any(|(_, url)| *url == PRIVATE).then(|| self.private_postgres()).transpose()?;
        let primaries = urls.into_iter().map(|(name, url)| match &private {
            Some(postgres) if url == PRIVATE => login("databases", name, &postgres.database(name)?),
            _ => login("databases", name, url),
        });
        let replicas = config.postgres.replicas.iter();
        let replicas = replicas.map(|(name, url)| login("postgres.replicas", name, url.expose_secret()));
        let databases = Databases::new(primaries.collect::<anyhow::Result<_>>()?, &config.postgres.role_prefix);
        Ok((databases.with_replicas(replicas.collect::<anyhow::Result<_>>()?), private.map(Arc::new)))
    }

    fn private_postgres(&self) -> anyhow::Result<PrivatePostgres> {
        let folder = self.path("postgres");
        match self.if_missing {
            IfMissing::Create => self.folder().and_then(|_| PrivatePostgres::start(&folder)),
            IfMissing::Fail => PrivatePostgres::join(&folder)?.with_context(|| {
                format!("databases.main: set DATABASE_URL to the server's, or run where {} is", folder.display())
            }),
        }
    }
}

fn login(section: &str, name: &str, url: &str) -> anyhow::Result<(String, PgConnectOptions)> {
    // The parser's own message may quote the password.
    let options = url.parse().ok().filter(|_| url.starts_with("postgres"));
    let or_private = if section == "databases" { format!(", or \"{PRIVATE}\"") } else { String::new() };
    let form = || format!("{section}.{name}: must be postgres://USER:PASSWORD@HOST:PORT/DATABASE{or_private}");
    Ok((name.to_owned(), options.with_context(form)?))
}
