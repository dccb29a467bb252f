//! A temporary folder for a cluster, which cannot outlive this process.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

use crate::cluster;
use crate::folder::Folder;

/// `Drop` runs neither for a static nor after a signal, but a pipe always closes with its process.
/// The removal is repeated because a server that is still stopping may write another file.
const WATCHDOG: &str = r#"
    folder=$1 pid_file=$2
    read -r _
    read -r pid < "$pid_file" && kill -QUIT "$pid"
    for _ in 1 2 3 4 5; do rm -rf "$folder" && break; sleep 1; done
"#;

pub(crate) struct Scratch {
    path: PathBuf,
    watchdog: Child,
}

impl Scratch {
    pub(crate) fn new() -> Result<Self> {
        let temporary =
            tempfile::Builder::new().prefix("banyan-postgres-").permissions(Permissions::from_mode(0o700)).tempdir()?;
        let pid_file = cluster::pid_file(&Folder::create(temporary.path())?.cluster());
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG, "sh"])
            .args([temporary.path(), &pid_file])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // It has to survive the Ctrl-C that ends us.
            .process_group(0)
            .spawn()
            .context("cannot start the watchdog")?;
        Ok(Self { path: temporary.keep(), watchdog })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        if let Err(error) = self.watchdog.wait() {
            tracing::warn!("could not remove {}: {error}", self.path.display());
        }
    }
}
