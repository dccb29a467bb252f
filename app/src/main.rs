//! The `banyan` binary: command line, configuration and wiring. It holds no business rule.

mod commands;
mod config;
mod modules;
mod server;
mod state;
mod telemetry;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::commands::{demo, serve};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// An order backend that runs as one binary, until you move a module out of it.
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// The configuration file [default: banyan.toml, if it exists]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Apply pending migrations and serve (the default)
    Serve(serve::Args),
    /// Load a small catalogue, and show one order confirmed and one compensated
    Demo,
}

#[tokio::main]
async fn main() -> ExitCode {
    let Cli { config, command } = Cli::parse();
    let source = config::Source::new(config);
    let outcome = match command.unwrap_or_else(|| Command::Serve(serve::Args::default())) {
        Command::Serve(args) => serve::run(source, args).await,
        Command::Demo => demo::run(source).await,
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("banyan: {error:#}");
        ExitCode::from(2)
    })
}
