//! `banyan export`

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use reqwest::{Method, Response};

use super::client::{Target, heard};
use crate::config::Source;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(value_parser = ["products", "orders"])]
    what: String,
    /// The file to write, once all of it has come [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    target: Target,
}

pub(crate) async fn run(source: Source, args: Args) -> anyhow::Result<ExitCode> {
    let server = args.target.client(&source)?;
    let request = server.request(Method::GET, &format!("/v1/integrations/exports/{}", args.what));
    let export = server.open(request).await?;
    match args.output {
        None => copy(export, io::stdout()).await?,
        Some(path) => {
            let cannot_write = || format!("cannot write {}", path.display());
            let folder = path.parent().unwrap_or(Path::new("."));
            let draft = tempfile::NamedTempFile::new_in(folder).with_context(cannot_write)?;
            copy(export, &draft).await?;
            draft.persist(&path).with_context(cannot_write)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn copy(mut export: Response, mut to: impl Write) -> anyhow::Result<()> {
    while let Some(chunk) = heard(export.chunk()).await.context("the export broke off; the server's log says why")? {
        to.write_all(&chunk)?;
    }
    Ok(to.flush()?)
}
