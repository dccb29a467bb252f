//! `banyan data`

use std::cell::Cell;
use std::process::ExitCode;

use banyan_mover::{Aborted, Moved, Mover, Order, Receipt};
use banyan_platform::db::Step;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tokio::task::block_in_place;

use crate::config::Source;
use crate::modules;
use crate::state::{IfMissing, State};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Move a module's data while it serves, or carry on with a move that was interrupted
    Move {
        module: String,
        /// A name in [databases]
        #[arg(long, value_name = "DATABASE")]
        to: String,
        /// Check everything, and change nothing
        #[arg(long)]
        dry_run: bool,
        /// How the target's server reaches the source [default: as this command does]
        #[arg(long, value_name = "URL")]
        source_url: Option<String>,
    },
    /// Give up a move that was interrupted
    Abort { module: String },
    /// Delete for good the copies that moves have left in a database
    DropOld {
        module: String,
        /// A name in [databases]
        #[arg(long, value_name = "DATABASE")]
        from: String,
    },
}

pub(crate) async fn run(source: Source, Args { command }: Args) -> anyhow::Result<ExitCode> {
    let (Command::Move { module, .. } | Command::Abort { module } | Command::DropOld { module, .. }) = &command;
    let (config, found) = (source.load()?, modules::find(module)?);
    let (databases, _postgres) = block_in_place(|| State { config: &config, if_missing: IfMissing::Fail }.databases())?;
    let mover = Mover::take(&databases, *found).await?;
    let home = mover.database().to_owned();
    match &command {
        Command::Move { to, dry_run, source_url, .. } => {
            move_to(mover, module, Order { to, source_url: source_url.as_deref(), dry_run: *dry_run }).await?;
        }
        Command::Abort { .. } => match mover.abort().await? {
            None => println!("{module} is not moving; it is in {home}."),
            Some(Aborted { moving, untidy }) => {
                let switched = moving.step == Step::Tidying;
                let what = if switched { "had switched already, so it is now complete" } else { "is aborted" };
                println!("The move to {} {what}; {module} is in {home}.", moving.to);
                if let Some(error) = untidy {
                    let (other, left) = if switched { (moving.from, "slot") } else { (moving.to, "subscription") };
                    eprintln!("Drop the replication {left} banyan_move_{module}* in {other} once you can: {error:#}");
                }
            }
        },
        Command::DropOld { from, .. } => match mover.drop_old(from).await? {
            0 => println!("{from} holds no old copy of {module}, which is in {home}."),
            count => println!("Old copies of {module} deleted from {from}: {count}. It is in {home}."),
        },
    }
    Ok(ExitCode::SUCCESS)
}

async fn move_to(mover: Mover, module: &str, order: Order<'_>) -> anyhow::Result<()> {
    let (home, to, shown) = (mover.database().to_owned(), order.to, Cell::new(None));
    let bar = ProgressBar::new(100).with_style(ProgressStyle::with_template("{bar:40} {pos}% {elapsed}")?);
    let bar = bar.with_finish(ProgressFinish::AndClear);
    let report = |step, percent: u8| {
        if shown.replace(Some(step)) != Some(step) {
            bar.suspend(|| println!("{}", heading(step)));
        }
        bar.set_position(percent.into());
    };
    let moved = mover.move_to(order, &report).await?;
    drop(bar);
    match moved {
        Moved::AlreadyThere => println!("{module} is in {to}."),
        Moved::WouldMove => println!("{module} can move from {home} to {to}. Nothing was changed."),
        Moved::Done(Receipt { tables, rows, pause }) => println!(
            "{module} is in {to}. The checksums of {rows} rows in {tables} tables agree. Writes were held for {} ms.\n\
             The old copy is closed, and kept until `banyan data drop-old {module} --from {home}`.",
            pause.as_millis()
        ),
    }
    Ok(())
}

fn heading(step: Step) -> &'static str {
    match step {
        Step::Preparing => "Preparing an empty copy",
        Step::Copying => "Copying",
        Step::Verifying => "Verifying checksums",
        Step::Switching => "Switching",
        Step::Tidying => "Tidying up",
    }
}
