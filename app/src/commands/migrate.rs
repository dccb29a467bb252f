//! `banyan migrate`

use std::process::ExitCode;

use anyhow::Context;
use banyan_platform::db::Db;
use tokio::task::block_in_place;

use crate::config::Source;
use crate::modules::{self, MODULES};
use crate::state::{IfMissing, State};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Migrate only these modules
    #[arg(long, value_name = "MODULE,...", value_delimiter = ',')]
    only: Vec<String>,
}

pub(crate) async fn run(source: Source, Args { only }: Args) -> anyhow::Result<ExitCode> {
    let config = source.load()?;
    only.iter().try_for_each(|name| modules::find(name).map(drop)).context("--only")?;
    let if_missing = if only.is_empty() { IfMissing::Create } else { IfMissing::Fail };
    let (databases, _postgres) = block_in_place(|| State { config: &config, if_missing }.databases())?;
    let pools = config.pools();
    for module in MODULES.iter().filter(|module| only.is_empty() || only.iter().any(|name| name == module.name)) {
        let db = Db::new(module.name, &databases, pools[module.name]);
        if let Some(moving) = db.residence().await.ok().and_then(|residence| residence.moving) {
            println!("{} is moving to {}; a pending migration waits until that ends", module.name, moving.to);
        }
        db.migrate(module.migrations).await?;
        println!("{} is up to date in {}", module.name, db.database());
    }
    Ok(ExitCode::SUCCESS)
}
