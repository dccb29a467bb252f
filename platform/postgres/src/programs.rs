//! Finding the Postgres programs: installed ones first, else the pinned download.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::account::Account;
use crate::command::run;
use crate::download::{self, Build};

const OLDEST_MAJOR: u32 = 15;

/// Where packages keep their programs off `PATH`: a folder, and how the names in it begin.
const PACKAGE_FOLDERS: [(&str, &str); 5] = [
    ("/usr/lib/postgresql", ""),                          // Debian
    ("/usr", "pgsql-"),                                   // RHEL
    ("/opt/homebrew/opt", "postgresql"),                  // Homebrew on Arm
    ("/usr/local/opt", "postgresql"),                     // Homebrew on Intel
    ("/Applications/Postgres.app/Contents/Versions", ""), // Postgres.app
];

/// The `bin` folder of the newest Postgres, for a new cluster.
pub(crate) fn newest(account: Account) -> Result<PathBuf> {
    let supported = installed(account).filter(|(major, _)| *major >= OLDEST_MAJOR);
    match supported.max_by_key(|(major, _)| *major) {
        Some((_, bin)) => Ok(bin),
        None => downloaded(account).with_context(|| {
            format!(
                "install Postgres {OLDEST_MAJOR} or later (`apt install postgresql` or `brew install postgresql@17`) \
                 or set DATABASE_URL; none was found, and the download failed"
            )
        }),
    }
}

/// The `bin` folder of exactly this major version, as no other can open its data.
pub(crate) fn of_major(wanted: u32, account: Account) -> Result<PathBuf> {
    let advice = || format!("install Postgres {wanted}, which wrote this data, or delete the data to start afresh");
    match installed(account).find(|(major, _)| *major == wanted) {
        Some((_, bin)) => Ok(bin),
        None if wanted == download::MAJOR => downloaded(account).with_context(advice),
        None => Err(anyhow::Error::msg(advice())),
    }
}

fn installed(account: Account) -> impl Iterator<Item = (u32, PathBuf)> {
    let mut folders: Vec<_> = env::var_os("PATH").iter().flat_map(env::split_paths).collect();
    folders.extend(run(Command::new("pg_config").arg("--bindir")).map(PathBuf::from));
    for (parent, prefix) in PACKAGE_FOLDERS {
        let packages = fs::read_dir(parent).into_iter().flatten().flatten();
        let packages = packages.filter(|package| package.file_name().to_string_lossy().starts_with(prefix));
        folders.extend(packages.map(|package| package.path().join("bin")));
    }
    folders.into_iter().filter_map(move |folder| {
        // `PATH` may hold a link to the server alone, with the other programs beside its target.
        let bin = folder.join("pg_ctl").canonicalize().ok()?.parent()?.to_owned();
        Some((major_version(&bin, account).ok()?, bin))
    })
}

fn downloaded(account: Account) -> Result<PathBuf> {
    let bin = Build::pinned()?.install(&account.cache()?)?.join("bin");
    major_version(&bin, account).context("the downloaded Postgres does not run here")?;
    Ok(bin)
}

/// Asks as the account, which also rules out programs that only root can reach.
fn major_version(bin: &Path, account: Account) -> Result<u32> {
    let banner = run(account.command(&bin.join("postgres")).arg("--version"))?;
    let major = banner.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok());
    major.with_context(|| format!("no version in {banner:?}"))
}
