//! `banyan graph`

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::process::ExitCode;

use banyan_platform::db::Databases;
use banyan_platform::host::Description;

use crate::config::Source;
use crate::modules::MODULES;
use crate::server::host_for;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print the event catalogue instead, as Markdown
    #[arg(long)]
    events: bool,
}

type Declarations = BTreeMap<&'static str, Description>;

pub(crate) fn run(source: &Source, args: &Args) -> anyhow::Result<ExitCode> {
    let config = source.load()?;
    let host = host_for(&config, Databases::new(BTreeMap::new(), &config.postgres.role_prefix))?;
    let modules = MODULES.iter().map(|module| Ok((module.name, host.describe(module)?)));
    let modules = modules.collect::<anyhow::Result<_>>()?;
    let lines = if args.events { catalogue(&modules) } else { diagram(&modules) };
    writeln!(io::stdout(), "{}", lines.join("\n"))?;
    Ok(ExitCode::SUCCESS)
}

fn follows(module: &Description, event: &'static str) -> bool {
    module.watched.contains(&event) || module.subscriptions.iter().any(|it| it.types.contains(&event))
}

/// Every arrow points at the module that is depended on.
fn diagram(modules: &Declarations) -> Vec<String> {
    // Mermaid's keywords are in lower case, so no id can be one.
    let id = str::to_uppercase;
    let mut lines = vec!["flowchart LR".to_owned()];
    lines.extend(modules.keys().map(|name| format!("    {}[\"{name}\"]", id(name))));
    for (name, module) in modules {
        let called = BTreeSet::from_iter(&module.calls);
        lines.extend(called.iter().map(|called| format!("    {} -->|calls| {}", id(name), id(called))));
        for (source, publisher) in modules.iter().filter(|(source, _)| *source != name) {
            let count = publisher.events.iter().filter(|event| follows(module, event.name)).count();
            if count > 0 {
                let events = if count == 1 { "event" } else { "events" };
                lines.push(format!("    {} -.->|follows {count} {events}| {}", id(name), id(source)));
            }
        }
    }
    lines
}

fn catalogue(modules: &Declarations) -> Vec<String> {
    let mut lines =
        vec!["| Type | Version | Meaning | Followed by |".to_owned(), "| --- | --- | --- | --- |".to_owned()];
    for event in modules.values().flat_map(|module| &module.events) {
        let followers = modules.iter().filter(|(_, module)| follows(module, event.name));
        let followers = followers.map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
        let meaning = event.summary.replace('|', "\\|");
        lines.push(format!("| `{}` | {} | {meaning} | {followers} |", event.name, event.version));
    }
    lines
}
