//! Starting and stopping a cluster's server. Callers hold the folder's turn.

use std::io::{Read, Seek, SeekFrom};
use std::net::{Ipv4Addr, TcpStream};
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, bail, ensure};

use crate::cluster::Cluster;
use crate::command::run;
use crate::folder::{exists, open_private_file};

/// Long enough to replay or checkpoint a full write-ahead log on a slow disk.
const PATIENCE: Duration = Duration::from_secs(300);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Given at each start, so they apply to existing clusters too.
const SETTINGS: &[&str] = &[
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "fsync=on",
    "synchronous_commit=on",
    "max_connections=400",
    "shared_buffers=256MB",
    "max_wal_size=2GB",
    "timezone=UTC",
    // Moving a module's data takes logical replication, and tests run several moves at once.
    "wal_level=logical",
    "max_replication_slots=32",
    "max_wal_senders=32",
    "max_logical_replication_workers=24",
    "max_worker_processes=32",
];

pub(crate) struct Server {
    cluster: Cluster,
    log: PathBuf,
}

pub(crate) enum Shutdown {
    Clean,
    Immediate,
}

enum State {
    Stopped,
    /// Starting or stopping, or killed with some of its children yet to notice.
    Changing,
    Ready {
        port: u16,
    },
}

impl Server {
    pub(crate) fn new(cluster: Cluster, log: PathBuf) -> Self {
        Self { cluster, log }
    }

    pub(crate) fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// Starts the server on `port` unless it is running, and returns the port that it listens on.
    pub(crate) fn ensure_running(&self, port: u16) -> Result<u16> {
        self.wait_for("start", || match self.state()? {
            State::Stopped => self.start(port).map(|()| Some(port)),
            State::Changing => Ok(None),
            State::Ready { port } => Ok(Some(port)),
        })
    }

    pub(crate) fn stop(&self, shutdown: Shutdown) -> Result<()> {
        let mode = match shutdown {
            Shutdown::Clean => "fast",
            Shutdown::Immediate => "immediate",
        };
        if self.cluster.is_in_use()? {
            // This fails if the server has just died, and then its children leave by themselves.
            if let Err(error) = run(self.cluster.command("pg_ctl")?.args(["stop", "--no-wait", "--mode", mode])) {
                tracing::debug!("could not signal the private Postgres: {error:#}");
            }
        }
        self.wait_for("stop", || Ok((!self.cluster.is_in_use()?).then_some(())))
    }

    fn start(&self, port: u16) -> Result<()> {
        // Postgres would refuse to start if the pid in a stale file now belongs to another process.
        if exists(&self.cluster.pid_file())? {
            fs::remove_file(self.cluster.pid_file())?;
        }
        let mut log = open_private_file(&self.log)?;
        let log_start = log.seek(SeekFrom::End(0))?;
        let status = self
            .cluster
            .command("pg_ctl")?
            .args(["start", "--silent", "--timeout", &PATIENCE.as_secs().to_string()])
            .args(["--options", &format!("-p {port} -c {}", SETTINGS.join(" -c "))])
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?)
            .status()
            .context("cannot run pg_ctl")?;
        if !status.success() {
            let mut logged = String::new();
            log.seek(SeekFrom::Start(log_start))?;
            log.read_to_string(&mut logged)?;
            let reason = logged.lines().find_map(|line| line.split_once("FATAL:").or(line.split_once("PANIC:")));
            let reason = reason.map_or("it gave no reason", |(_, reason)| reason.trim());
            bail!("Postgres did not start on port {port}: {reason} (see {})", self.log.display());
        }
        tracing::info!(port, "started the private Postgres");
        Ok(())
    }

    fn state(&self) -> Result<State> {
        if !self.cluster.is_in_use()? {
            return Ok(State::Stopped);
        }
        // A killed server's pid file still says that it is ready, so the port has to answer too.
        Ok(match self.announced_port() {
            Some(port) if TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok() => State::Ready { port },
            _ => State::Changing,
        })
    }

    /// The pid file has the port on its fourth line and the status on its eighth.
    fn announced_port(&self) -> Option<u16> {
        let text = fs::read_to_string(self.cluster.pid_file()).ok()?;
        match text.lines().map(str::trim).collect::<Vec<_>>()[..] {
            [_, _, _, port, _, _, _, "ready", ..] => port.parse().ok(),
            _ => None,
        }
    }

    fn wait_for<T>(&self, goal: &str, outcome: impl Fn() -> Result<Option<T>>) -> Result<T> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            if let Some(outcome) = outcome()? {
                return Ok(outcome);
            }
            ensure!(Instant::now() < deadline, "Postgres did not {goal} in {PATIENCE:?} (see {})", self.log.display());
            thread::sleep(POLL_INTERVAL);
        }
    }
}
