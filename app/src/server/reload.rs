//! Applies a changed configuration to the running process: all that can be applied live, or none of it.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::Context;
use banyan_platform::now;
use banyan_proxy::Routing;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;
use utoipa::ToSchema;

use super::Server;
use crate::config::{Config, Watch, is_live};

/// A module that cannot come home must not keep later changes waiting for ever.
const OPEN_WITHIN: Duration = Duration::from_secs(60);

/// How the process stands to its configuration file.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct ConfigStatus {
    pub applied_at: DateTime<Utc>,
    /// Why the file as it now stands was refused. The one before it is still in force.
    pub refused: Option<String>,
    /// Keys that have changed since the start, and take effect at the next.
    pub needs_restart: Vec<String>,
}

impl ConfigStatus {
    pub(super) fn applied(needs_restart: Vec<String>) -> Self {
        metrics::gauge!("banyan_config_reload_failed").set(0);
        metrics::gauge!("banyan_config_needs_restart").set(u8::from(!needs_restart.is_empty()));
        Self { applied_at: now(), refused: None, needs_restart }
    }

    fn refuse(&mut self, why: String) {
        metrics::gauge!("banyan_config_reload_failed").set(1);
        if self.refused.as_ref() != Some(&why) {
            tracing::error!(why, "the configuration was refused, and nothing has changed");
        }
        self.refused = Some(why);
    }
}

impl Server {
    /// Keeps the process in step with its file.
    pub(crate) async fn follow(
        &self,
        mut watch: Watch,
        routing: impl Fn(&Config) -> anyhow::Result<Routing>,
    ) -> Infallible {
        let mut current = self.config.clone();
        loop {
            let reload = async {
                let config = watch.changed().await?;
                self.apply(&current, &config, &routing(&config)?).await.inspect_err(|_| watch.retry())?;
                anyhow::Ok(config)
            };
            match reload.await {
                Ok(config) => current = config,
                Err(error) => self.config_status.lock().refuse(format!("{error:#}")),
            }
        }
    }

    async fn apply(&self, current: &Config, new: &Config, routing: &Routing) -> anyhow::Result<()> {
        let changed = self.config.written.changed_in(&new.written);
        let needs_restart: Vec<_> = changed.into_iter().filter(|key| !is_live(key)).map(String::from).collect();
        if !needs_restart.is_empty() {
            // A file that would not start is a bad file now, and not only at the next start.
            super::host_for(new, self.databases.clone())?;
        }
        self.edge.check_limits(&new.limits)?;
        let prepared = timeout(OPEN_WITHIN, self.proxy.prepare(routing)).await;
        let prepared = prepared.ok().context("a module that is to come home did not open in time")??;

        self.proxy.switch(prepared);
        self.start_workers();
        // Setting them starts every caller's allowance afresh.
        if new.limits != current.limits {
            self.edge.set_limits(&new.limits);
        }
        tracing::info!(changed = ?current.written.changed_in(&new.written), "the configuration is applied");
        if !needs_restart.is_empty() {
            tracing::warn!(keys = ?needs_restart, "these keys have changed, and need a restart");
        }
        *self.config_status.lock() = ConfigStatus::applied(needs_restart);
        Ok(())
    }
}
