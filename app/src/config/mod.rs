//! The configuration: its keys, their defaults and their rules. `docs/configuration.md` explains each.

mod auth;
mod events;
mod limits;
mod module;
mod postgres;
mod source;
mod telemetry;
mod watch;
mod written;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use banyan_platform::db::PoolLimits;
use banyan_proxy::Routing;
use secrecy::SecretString;
use serde::Deserialize;

pub(crate) use self::auth::Auth;
use self::events::Events;
pub(crate) use self::limits::Limits;
pub(crate) use self::module::ModuleConfig;
use self::postgres::Postgres;
pub(crate) use self::source::Source;
pub(crate) use self::telemetry::Telemetry;
pub(crate) use self::watch::Watch;
use self::written::Written;
use crate::modules;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    pub server: Server,
    /// Each is a Postgres URL, or `private`.
    pub databases: BTreeMap<String, SecretString>,
    pub postgres: Postgres,
    pub auth: Auth,
    pub limits: Limits,
    pub telemetry: Telemetry,
    pub events: Events,
    pub modules: BTreeMap<String, ModuleConfig>,
    /// The sections that are named after a module, which that module reads.
    #[serde(skip)]
    pub settings: config::Map<String, config::Value>,
    #[serde(skip)]
    pub written: Written,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Server {
    pub listen: SocketAddr,
    pub state_dir: PathBuf,
    /// After SIGTERM: how long to go on serving while `/readyz` tells a load balancer to look elsewhere.
    pub unready_seconds: u16,
    /// How long requests in flight then have to finish.
    pub drain_seconds: u16,
    /// Off for a candidate that is only shadowed, so that it takes no work from the module.
    pub workers: bool,
}

impl Default for Server {
    fn default() -> Self {
        Self {
            listen: ([127, 0, 0, 1], 8080).into(),
            state_dir: ".banyan".into(),
            unready_seconds: 0,
            drain_seconds: 10,
            workers: true,
        }
    }
}

impl Server {
    pub(crate) fn is_exposed(&self) -> bool {
        !self.listen.ip().to_canonical().is_loopback()
    }
}

impl Config {
    fn check(&self) -> anyhow::Result<()> {
        self.routing()?;
        self.auth.check()?;
        self.telemetry.check()?;
        let is_plain = |name: &str| name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        let prefix = &self.postgres.role_prefix;
        ensure!(
            is_plain(prefix) && (1..=30).contains(&prefix.len()),
            "postgres.role_prefix: must be 1 to 30 of a-z, 0-9 and _"
        );
        if let Some(name) = self.databases.keys().find(|name| !is_plain(name)) {
            bail!("databases.{name}: a name may hold only a-z, 0-9 and _");
        }
        for (module, pool) in self.pools() {
            ensure!(pool.connections > 0, "pool_size: {module} needs at least 1");
        }
        self.events.bus().map(drop)
    }

    pub(crate) fn routing(&self) -> anyhow::Result<Routing> {
        let mut routing = Routing::new();
        for (name, module) in &self.modules {
            modules::find(name).with_context(|| format!("modules.{name}"))?;
            routing.extend(module.route(name)?.map(|route| (name.clone(), route)));
        }
        Ok(routing)
    }

    pub(crate) fn pools(&self) -> BTreeMap<String, PoolLimits> {
        let limits = |name: &str| {
            let own = self.modules.get(name).cloned().unwrap_or_default();
            let seconds = own.statement_timeout_seconds.unwrap_or(self.postgres.statement_timeout_seconds);
            let connections = own.pool_size.unwrap_or(self.postgres.pool_size).into();
            PoolLimits { connections, statement_timeout: Duration::from_secs(seconds.into()) }
        };
        modules::MODULES.iter().map(|module| (module.name.to_owned(), limits(module.name))).collect()
    }
}
