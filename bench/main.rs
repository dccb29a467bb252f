//! `cargo bench -- [--seconds N] [GROUP...]` prints a table of Banyan's speed against its goals.
//! `docs/performance.md` gives the method.

#![allow(clippy::unwrap_used, reason = "a run that goes wrong must give no figure")]

mod baselines;
mod history;
mod lab;
mod load;
mod measures;
mod report;
mod shop;

use clap::Parser;
use clap::builder::PossibleValuesParser;

use crate::lab::Lab;
use crate::measures::GROUPS;

#[derive(Parser)]
#[command(bin_name = "cargo bench --")]
struct Args {
    /// The groups of measures to run [default: all]
    #[arg(value_name = "GROUP", value_parser = PossibleValuesParser::new(GROUPS.iter().map(|(name, _)| *name)))]
    groups: Vec<String>,
    /// How long each load lasts
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=600))]
    seconds: u32,
    /// Given by `cargo bench`, and not by `cargo test --all-targets`.
    #[arg(long, hide = true)]
    bench: bool,
}

// One thread, as the load shares its cores with what it measures.
#[tokio::main(flavor = "current_thread")]
async fn main() {
    let Args { groups, seconds, bench: true } = Args::parse() else { return };
    let lab = Lab::new(seconds).await;
    println!("{}\n\n{}", lab.describe().await, report::HEADING);
    for (_, run) in GROUPS.iter().filter(|(name, _)| groups.is_empty() || groups.iter().any(|it| it == name)) {
        run(&lab).await.iter().for_each(|row| println!("{row}"));
    }
}
