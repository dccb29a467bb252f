//! The state folder, and the locks by which processes share it.

use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};

pub(crate) struct Folder(PathBuf);

/// The sole right to create, start or stop the cluster.
pub(crate) struct Turn {
    _lock: File,
}

impl Folder {
    pub(crate) fn create(path: &Path) -> Result<Self> {
        create_private_folder(path)?;
        Ok(Self(path::absolute(path)?))
    }

    pub(crate) fn open(path: &Path) -> Result<Option<Self>> {
        Ok(if exists(path)? { Some(Self(path::absolute(path)?)) } else { None })
    }

    pub(crate) fn cluster(&self) -> PathBuf {
        self.0.join("cluster")
    }

    pub(crate) fn log(&self) -> PathBuf {
        self.0.join("server.log")
    }

    pub(crate) fn port(&self) -> PathBuf {
        self.0.join("port")
    }

    pub(crate) fn take_turn(&self) -> Result<Turn> {
        let lock = open_private_file(&self.0.join("turn.lock"))?;
        lock.lock()?;
        Ok(Turn { _lock: lock })
    }

    pub(crate) fn take_share(&self) -> Result<File> {
        let share = self.shares()?;
        share.lock_shared()?;
        Ok(share)
    }

    pub(crate) fn is_shared(&self) -> Result<bool> {
        Ok(is_locked(&self.shares()?)?)
    }

    fn shares(&self) -> Result<File> {
        open_private_file(&self.0.join("shares.lock"))
    }
}

/// Whether anyone holds a lock on the file through another handle.
pub(crate) fn is_locked(file: &File) -> io::Result<bool> {
    match file.try_lock() {
        Ok(()) => file.unlock().map(|()| false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Unlike `Path::exists`, this does not take a folder that we may not read for a missing one.
pub(crate) fn exists(path: &Path) -> Result<bool> {
    path.try_exists().with_context(|| format!("cannot read {}", path.display()))
}

pub(crate) fn create_private_folder(path: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.with_context(|| format!("cannot create {}", path.display()))
}

/// Opens the file for appending. If it is new, only its owner may read it.
pub(crate) fn open_private_file(path: &Path) -> Result<File> {
    let file = File::options().read(true).append(true).create(true).mode(0o600).open(path);
    file.with_context(|| format!("cannot open {}", path.display()))
}
