//! `banyan doctor`

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::Context;
use banyan_platform::db::Databases;
use banyan_platform::host::Host;
use sqlx::FromRow;
use tokio::task::block_in_place;

use crate::config::{Config, Source};
use crate::modules::MODULES;
use crate::server::host_for;
use crate::state::{IfMissing, State};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How many copies of each process run
    #[arg(long, default_value_t = 1, value_name = "N")]
    replicas: u32,
}

/// What a Postgres server says of itself.
#[derive(Clone, FromRow)]
struct Facts {
    /// The same under whichever name the server is reached.
    identity: String,
    version: String,
    is_supported: bool,
    is_durable: bool,
    can_move: bool,
    connections: i64,
}

const FACTS: &str = "
    SELECT pg_postmaster_start_time()::text AS identity,
           split_part(current_setting('server_version'), ' ', 1) AS version,
           current_setting('server_version_num')::int >= 150000 AS is_supported,
           current_setting('fsync')::bool AS is_durable,
           current_setting('wal_level') = 'logical' AS can_move,
           current_setting('max_connections')::bigint - current_setting('superuser_reserved_connections')::int AS connections";

struct Postgres {
    address: String,
    facts: Facts,
    /// The modules in each of its databases.
    databases: BTreeMap<String, Vec<&'static str>>,
}

pub(crate) async fn run(source: Source, Args { replicas }: Args) -> anyhow::Result<ExitCode> {
    let problems = examine(source, replicas).await.unwrap_or_else(|error| vec![format!("{error:#}")]);
    println!();
    problems.iter().for_each(|problem| println!("Problem: {problem}"));
    if problems.is_empty() {
        println!("No problems found.");
    }
    Ok(ExitCode::from(u8::from(!problems.is_empty())))
}

async fn examine(source: Source, replicas: u32) -> anyhow::Result<Vec<String>> {
    let mut config = source.load()?;
    // Before the first start there is no state, so this shows what that start would make.
    let (rehearsal, mut if_missing) = (tempfile::tempdir()?, IfMissing::Fail);
    if !config.server.state_dir.exists() {
        (config.server.state_dir, if_missing) = (rehearsal.path().to_owned(), IfMissing::Create);
    }
    let state = State { config: &config, if_missing };
    state.authenticator()?;
    let (databases, _postgres) = block_in_place(|| state.databases())?;
    let host = host_for(&config, databases.clone())?;

    let processes = processes(&config)?;
    println!("Modules that share a process stop together:");
    draw(&processes);

    let mut problems = Vec::new();
    let local = MODULES.iter().filter(|module| processes[&this_process(&config)].contains(&module.name));
    problems.extend(local.filter_map(|module| host.check(module).err()).map(|error| format!("{error:#}")));
    println!("\nModules that share a Postgres server slow down and stop together:");
    for Postgres { address, facts, databases } in servers(&databases, &mut problems).await {
        let copies = |module| processes.values().filter(|hosted| hosted.contains(module)).count();
        let mut needed = 0;
        for module in databases.values().flatten() {
            needed += i64::from(replicas) * i64::try_from(copies(module))? * connections(&host, &config, module)?;
        }
        let (version, available) = (&facts.version, facts.connections);
        println!("  Postgres {version} at {address}: up to {needed} of {available} connections");
        draw(&databases);
        if !facts.can_move {
            println!("  Before `banyan data move` can move a module from here, set wal_level = logical.");
        }
        let faults = [
            (needed > available, "has too few connections; lower postgres.pool_size or raise max_connections"),
            (!facts.is_durable, "has fsync off, so a power cut would lose acknowledged orders; turn it on"),
            (!facts.is_supported, "is older than version 15; upgrade it"),
        ];
        problems
            .extend(faults.iter().filter(|(is_so, _)| *is_so).map(|(_, what)| format!("Postgres at {address} {what}")));
    }
    Ok(problems)
}

fn this_process(config: &Config) -> String {
    format!("this one, at {}", config.server.listen)
}

/// A module that is shadowed or in a canary runs in two.
fn processes(config: &Config) -> anyhow::Result<BTreeMap<String, Vec<&'static str>>> {
    let (routing, mut processes) = (config.routing()?, BTreeMap::from([(this_process(config), Vec::new())]));
    for module in MODULES {
        let route = routing.get(module.name);
        let here = route.is_none_or(|route| !route.is_extracted()).then(|| this_process(config));
        for process in here.into_iter().chain(route.map(|route| route.url.origin().ascii_serialization())) {
            processes.entry(process).or_default().push(module.name);
        }
    }
    Ok(processes)
}

async fn servers(databases: &Databases, problems: &mut Vec<String>) -> Vec<Postgres> {
    let mut homes: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for module in MODULES {
        // What cannot be located is in a database that cannot be reached, which is reported below.
        if let Ok(found) = databases.locate(module.name).await {
            homes.entry(found.map_or("main".to_owned(), |(site, _)| site.database)).or_default().push(module.name);
        }
    }
    let mut servers = BTreeMap::new();
    for name in databases.names() {
        match ask(databases, &name).await {
            Ok((address, facts)) => {
                let new = Postgres { address, facts: facts.clone(), databases: BTreeMap::new() };
                let modules = homes.remove(&name).unwrap_or_default();
                servers.entry(facts.identity).or_insert(new).databases.insert(name, modules);
            }
            Err(error) => problems.push(format!("{error:#}")),
        }
    }
    servers.into_values().collect()
}

async fn ask(databases: &Databases, name: &str) -> anyhow::Result<(String, Facts)> {
    let site = databases.site(name, "doctor")?;
    let facts = sqlx::query_as(FACTS).fetch_one(&mut site.connect(&site.login).await?).await;
    let address = format!("{}:{}", site.login.get_host(), site.login.get_port());
    Ok((address, facts.with_context(|| format!("databases.{name}"))?))
}

/// Its pool, and one connection that listens if it publishes events.
fn connections(host: &Host, config: &Config, name: &str) -> anyhow::Result<i64> {
    let publishes = !host.describe(crate::modules::find(name)?)?.events.is_empty();
    Ok(i64::from(config.pools()[name].connections) + i64::from(publishes))
}

fn draw(groups: &BTreeMap<String, Vec<&str>>) {
    for (index, (name, modules)) in groups.iter().enumerate() {
        let branch = if index + 1 < groups.len() { "├─" } else { "└─" };
        println!("  {branch} {name}: {}", if modules.is_empty() { "no module".to_owned() } else { modules.join(", ") });
    }
}
