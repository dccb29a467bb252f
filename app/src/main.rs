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

use crate::commands::{audit, data, demo, doctor, export, graph, import, migrate, serve, status};

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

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
    Demo(demo::Args),
    /// Show where each module runs, how its extraction is going, and what is next
    Status(status::Args),
    /// Move a module's data to another database
    Data(data::Args),
    /// Apply pending migrations, and do nothing else
    Migrate(migrate::Args),
    /// Import products, prices and stock from a file
    Import(import::Args),
    /// Export products or orders as CSV
    Export(export::Args),
    /// Check that orders, stock and money agree: exit 0 yes, 1 no, 2 unknown
    Audit(audit::Args),
    /// Check the configuration, and show which modules fail together
    Doctor(doctor::Args),
    /// Print which module calls and follows which, as a Mermaid diagram
    Graph(graph::Args),
}

#[tokio::main]
async fn main() -> ExitCode {
    let Cli { config, command } = Cli::parse();
    let source = config::Source::new(config);
    let outcome = match command.unwrap_or_else(|| Command::Serve(serve::Args::default())) {
        Command::Serve(args) => serve::run(source, args).await,
        Command::Demo(args) => demo::run(source, args).await,
        Command::Status(args) => status::run(source, args).await,
        Command::Data(args) => data::run(source, args).await,
        Command::Migrate(args) => migrate::run(source, args).await,
        Command::Import(args) => import::run(source, args).await,
        Command::Export(args) => export::run(source, args).await,
        Command::Audit(args) => audit::run(source, args).await,
        Command::Doctor(args) => doctor::run(source, args).await,
        Command::Graph(args) => graph::run(&source, &args),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("banyan: {error:#}");
        ExitCode::from(2)
    })
}
