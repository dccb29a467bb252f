//! Who runs Postgres. It refuses root, so root lends the job to an unprivileged user.

use std::env;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::command::run;

const ROOT: u32 = 0;

#[derive(Clone, Copy)]
pub(crate) enum Account {
    Ours,
    Borrowed { uid: u32, gid: u32 },
}

impl Account {
    /// The account to run the cluster in `folder`: its owner, unless that is root, in which case an
    /// unprivileged user is given the folder.
    pub(crate) fn take_over(folder: &Path) -> Result<Self> {
        if id(&["-u"])? != ROOT {
            return Ok(Self::Ours);
        }
        let owner = folder.metadata()?;
        if owner.uid() != ROOT {
            return Ok(Self::Borrowed { uid: owner.uid(), gid: owner.gid() });
        }
        let (uid, gid) = ids_of("postgres")
            .or_else(|_| ids_of("nobody"))
            .context("Postgres refuses to run as root, and there is no user `postgres` or `nobody`")?;
        run(Command::new("chown").arg("-R").arg(format!("{uid}:{gid}")).arg(folder))?;
        Ok(Self::Borrowed { uid, gid })
    }

    /// A command that sees none of our PG* variables or secrets. It has a process group of its own,
    /// so Ctrl-C does not reach it while Banyan is still draining.
    pub(crate) fn command(self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path))).env("LC_ALL", "C");
        command.current_dir("/").process_group(0);
        if let Self::Borrowed { uid, gid } = self {
            command.uid(uid).gid(gid);
        }
        command
    }

    /// Where downloads go. Root's home will not do, as a borrowed account cannot enter it.
    pub(crate) fn cache(self) -> Result<PathBuf> {
        let caches = match self {
            Self::Borrowed { .. } => PathBuf::from("/var/cache"),
            Self::Ours => env::var_os("XDG_CACHE_HOME")
                .map(PathBuf::from)
                .filter(|path| path.is_absolute())
                .or_else(|| Some(env::home_dir()?.join(".cache")))
                .context("there is no home folder to download to")?,
        };
        Ok(caches.join("banyan"))
    }
}

fn ids_of(user: &str) -> Result<(u32, u32)> {
    Ok((id(&["-u", user])?, id(&["-g", user])?))
}

fn id(arguments: &[&str]) -> Result<u32> {
    Ok(run(Command::new("id").args(arguments))?.parse()?)
}
