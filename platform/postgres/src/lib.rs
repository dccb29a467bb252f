//! A private, real Postgres, for where no database is configured.
//!
//! Several processes may share one cluster: the first starts it and the last stops it. They agree
//! through file locks, which the kernel releases however a process ends. Every function blocks.

mod account;
mod cluster;
mod command;
mod databases;
mod download;
mod folder;
mod port;
mod programs;
mod scratch;
mod server;

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::cluster::{Cluster, SUPERUSER};
use crate::folder::{Folder, Turn};
use crate::scratch::Scratch;
use crate::server::{Server, Shutdown};

const ESCAPED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');

/// A share in a running cluster. Dropping the last share, in any process, stops the cluster.
pub struct PrivatePostgres {
    folder: Folder,
    server: Server,
    port: u16,
    password: String,
    share: File,
    scratch: Option<Scratch>,
}

impl PrivatePostgres {
    /// Creates the cluster in `folder` on first use, and starts it unless it is running.
    pub fn start(folder: &Path) -> Result<Self> {
        let folder = Folder::create(folder)?;
        let turn = folder.take_turn()?;
        let cluster = match Cluster::open(&folder.cluster())? {
            Some(cluster) => cluster,
            None => Cluster::create(&folder.cluster())?,
        };
        Self::take_share(folder, cluster, &turn)
    }

    /// Like [`start`](Self::start), but never creates a cluster: `None` if `folder` holds none.
    pub fn join(folder: &Path) -> Result<Option<Self>> {
        let Some(folder) = Folder::open(folder)? else { return Ok(None) };
        let turn = folder.take_turn()?;
        Cluster::open(&folder.cluster())?.map(|cluster| Self::take_share(folder, cluster, &turn)).transpose()
    }

    /// A new cluster for tests and benchmarks, with the same settings as any other. It is stopped and
    /// deleted when the value is dropped or this process ends, however it ends.
    pub fn scratch() -> Result<Self> {
        let scratch = Scratch::new()?;
        let mut postgres = Self::start(scratch.path())?;
        postgres.scratch = Some(scratch);
        Ok(postgres)
    }

    /// A superuser URL, password included. It changes only if something else takes the port while
    /// the cluster is stopped.
    pub fn url(&self, database: &str) -> String {
        let Self { password, port, .. } = self;
        let database = utf8_percent_encode(database, ESCAPED_IN_URLS);
        // Clients fill whatever a URL leaves out from the user's PG* variables.
        format!("postgres://{SUPERUSER}:{password}@127.0.0.1:{port}/{database}?sslmode=disable")
    }

    /// Creates the database if it is missing, and returns its URL.
    pub fn database(&self, name: &str) -> Result<String> {
        databases::create_if_missing(&self.url("postgres"), name)?;
        Ok(self.url(name))
    }

    /// Stops the server with no checkpoint, so that the next start has to recover.
    pub fn crash(&self) -> Result<()> {
        let _turn = self.folder.take_turn()?;
        self.server.stop(Shutdown::Immediate)
    }

    /// Starts the server again at the same address. Cheap, and does nothing, if it is running.
    pub fn restart(&self) -> Result<()> {
        let _turn = self.folder.take_turn()?;
        let port = self.server.ensure_running(self.port)?;
        ensure!(port == self.port, "the private Postgres has moved from port {} to {port}", self.port);
        Ok(())
    }

    /// The path of a program such as `psql`. The downloaded build has no client programs, so there
    /// this is the bare name, to be looked up on `PATH`.
    pub fn program(&self, name: &str) -> PathBuf {
        let path = self.server.cluster().program(name);
        if path.exists() { path } else { name.into() }
    }

    fn take_share(folder: Folder, cluster: Cluster, _: &Turn) -> Result<Self> {
        let password = cluster.password()?;
        let share = folder.take_share()?;
        let server = Server::new(cluster, folder.log());
        let port = port::settle(&folder.port(), |port| server.ensure_running(port))?;
        Ok(Self { folder, server, port, password, share, scratch: None })
    }

    fn release_share(&self) -> Result<()> {
        let _turn = self.folder.take_turn()?;
        self.share.unlock()?;
        if self.folder.is_shared()? {
            return Ok(());
        }
        // Data that is about to be deleted is not worth a checkpoint.
        self.server.stop(if self.scratch.is_some() { Shutdown::Immediate } else { Shutdown::Clean })
    }
}

impl Drop for PrivatePostgres {
    fn drop(&mut self) {
        if let Err(error) = self.release_share() {
            tracing::warn!("could not stop the private Postgres: {error:#}");
        }
    }
}
