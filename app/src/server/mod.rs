//! One running process: its modules behind the proxy, behind the edge, behind the listener.

mod edge;
mod listener;
mod openapi;
mod system;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use banyan_platform::host::{Environment, Host};
use banyan_postgres::PrivatePostgres;
use banyan_proxy::{Proxy, Routing};
use tokio::net::TcpListener;
use tokio::task::{JoinHandle, block_in_place};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use self::edge::Edge;
use crate::config::Config;
use crate::modules::{self, MODULES};
use crate::state::{IfMissing, State};
use crate::telemetry::{self, Traces};

pub(crate) struct Server {
    pub address: SocketAddr,
    config: Config,
    host: Arc<Host>,
    closing: CancellationToken,
    listener: JoinHandle<()>,
    _traces: Option<Traces>,
    _postgres: Option<AbortOnDropHandle<()>>,
}

impl Server {
    /// Returns once it is ready.
    pub(crate) async fn start(config: Config, routing: &Routing, if_missing: IfMissing) -> anyhow::Result<Self> {
        let (metrics, _traces) = telemetry::start(&config.telemetry)?;
        let listen = config.server.listen;
        let socket = TcpListener::bind(listen).await;
        let socket =
            socket.with_context(|| format!("server.listen: cannot listen on {listen}; try another --listen"))?;
        let address = socket.local_addr()?;

        let state = State { config: &config, if_missing };
        let authenticator = Arc::new(state.authenticator()?);
        let (databases, postgres) = block_in_place(|| state.databases())?;
        let (pools, settings, exposed) = (config.pools(), config.settings.clone(), config.server.is_exposed());
        let host = Arc::new(Host::new(MODULES, Environment { databases, pools, settings, exposed }));
        for section in config.settings.keys() {
            let has_settings = host.describe(modules::find(section)?)?.has_settings;
            ensure!(
                has_settings,
                "[{section}]: this module has no settings; routing belongs under [modules.{section}]"
            );
        }

        let proxy = Arc::new(Proxy::new(Arc::clone(&host), state.service_token()?)?);
        let system = system::routes(Arc::clone(&host), metrics);
        let edge = Arc::new(Edge::new(Arc::clone(&host), authenticator, Arc::clone(&proxy), system));
        edge.check_limits(&config.limits)?;
        edge.set_limits(&config.limits);
        // Probes are answered while migrations run.
        let closing = CancellationToken::new();
        let listener = tokio::spawn(listener::serve(socket, Arc::clone(&edge), closing.clone()));
        proxy.apply(routing).await?;

        let _postgres = postgres.map(|postgres| AbortOnDropHandle::new(tokio::spawn(keep_running(postgres))));
        Ok(Self { address, config, host, closing, listener, _traces, _postgres })
    }

    /// Takes no new work, and gives what is in flight time to finish. What does not is in the
    /// database, for the next process.
    pub(crate) async fn stop(self) {
        let seconds = |seconds: u16| Duration::from_secs(seconds.into());
        self.host.draining().cancel();
        sleep(seconds(self.config.server.unready_seconds)).await;
        self.closing.cancel();
        let drain = async {
            let _ = self.listener.await;
            self.host.instances().for_each(|instance| instance.stop_workers());
            for instance in self.host.instances() {
                instance.drained().await;
            }
        };
        if timeout(seconds(self.config.server.drain_seconds), drain).await.is_err() {
            tracing::warn!("stopping with work still in flight");
        }
        self.host.stop();
    }
}

/// Nobody else would start the private Postgres again after a crash.
async fn keep_running(postgres: Arc<PrivatePostgres>) {
    loop {
        sleep(Duration::from_secs(1)).await;
        if let Err(error) = block_in_place(|| postgres.restart()) {
            tracing::error!("the private Postgres is down: {error:#}");
        }
    }
}
