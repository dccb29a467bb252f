//! `banyan audit`

use std::process::ExitCode;

use crate::config::Source;

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) async fn run(_: Source, _: Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("this command is not built yet")
}
