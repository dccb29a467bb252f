//! The cluster on disk: a folder that holds `data` and its `password`.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::account::Account;
use crate::command::run;
use crate::folder::{create_private_folder, exists, is_locked, open_private_file};
use crate::programs;

pub(crate) const SUPERUSER: &str = "postgres";

/// Text sorts by bytes everywhere, but `lower` and `ILIKE` should know more than ASCII.
const CHARACTER_LOCALE: &str = if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" };

pub(crate) struct Cluster {
    path: PathBuf,
    account: Account,
    bin: PathBuf,
}

impl Cluster {
    pub(crate) fn open(path: &Path) -> Result<Option<Self>> {
        if !exists(path)? {
            return Ok(None);
        }
        let open = || -> Result<Self> {
            let major = fs::read_to_string(path.join("data/PG_VERSION"))?.trim().parse()?;
            let account = Account::take_over(path)?;
            Ok(Self { path: path.to_owned(), account, bin: programs::of_major(major, account)? })
        };
        open().map(Some).with_context(|| format!("cannot open {}", path.display()))
    }

    /// Builds the cluster beside `path` and then renames it, so that a crash cannot leave half of one.
    pub(crate) fn create(path: &Path) -> Result<Self> {
        let draft = path.with_extension("new");
        if exists(&draft)? {
            // The `initdb` of a process that was killed may still be at work.
            File::open(&draft)?.lock()?;
            fs::remove_dir_all(&draft)?;
        }
        create_private_folder(&draft)?;
        write_new_password(&draft.join("password"))?;
        let account = Account::take_over(&draft)?;
        let draft = Self { path: draft, account, bin: programs::newest(account)? };
        draft.initialize().with_context(|| format!("cannot create {}", path.display()))?;

        File::open(&draft.path)?.sync_all()?;
        fs::rename(&draft.path, path)?;
        File::open(path.join(".."))?.sync_all()?;
        Ok(Self { path: path.to_owned(), ..draft })
    }

    pub(crate) fn password(&self) -> Result<String> {
        let path = self.path.join("password");
        let password = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(password.trim().to_owned())
    }

    pub(crate) fn pid_file(&self) -> PathBuf {
        pid_file(&self.path)
    }

    pub(crate) fn program(&self, name: &str) -> PathBuf {
        self.bin.join(name)
    }

    /// A Postgres program, pointed at this cluster. It and all its children inherit a locked handle
    /// on the folder as descriptor 3, which [`is_in_use`](Self::is_in_use) relies on.
    pub(crate) fn command(&self, program: &str) -> Result<Command> {
        let handle = File::open(&self.path)?;
        handle.lock_shared()?;
        // Safe Rust can pass a child only its standard streams, so a shell moves the handle.
        let mut command = self.account.command(Path::new("/bin/sh"));
        command.args(["-c", r#"exec "$@" 3<&0 </dev/null"#, "sh"]).arg(self.program(program)).stdin(handle);
        command.env("PGDATA", self.path_for_postgres().join("data"));
        Ok(command)
    }

    /// Whether any process of this cluster lives. A pid cannot tell, as it may be reused or a zombie's.
    pub(crate) fn is_in_use(&self) -> Result<bool> {
        let handle = File::open(&self.path).with_context(|| format!("cannot open {}", self.path.display()))?;
        Ok(is_locked(&handle)?)
    }

    /// A borrowed account may be unable to enter the folders above, such as `/root`. Going through
    /// the inherited handle lets it into this one folder, with no permission loosened.
    fn path_for_postgres(&self) -> &Path {
        match self.account {
            Account::Borrowed { .. } if cfg!(target_os = "linux") => Path::new("/proc/self/fd/3"),
            _ => &self.path,
        }
    }

    fn initialize(&self) -> Result<()> {
        run(self
            .command("initdb")?
            .args(["--username", SUPERUSER, "--auth", "scram-sha-256"])
            .args(["--encoding", "UTF8", "--locale", "C", "--lc-ctype", CHARACTER_LOCALE])
            .arg("--pwfile")
            .arg(self.path_for_postgres().join("password")))?;
        Ok(())
    }
}

pub(crate) fn pid_file(cluster: &Path) -> PathBuf {
    cluster.join("data/postmaster.pid")
}

fn write_new_password(path: &Path) -> Result<()> {
    let mut secret = [0; 24];
    getrandom::fill(&mut secret)?;
    let mut file = open_private_file(path)?;
    writeln!(file, "{}", hex::encode(secret))?;
    Ok(file.sync_all()?)
}
