//! `banyan status`

use std::fmt::{self, Display, Formatter};
use std::process::ExitCode;

use banyan_proxy::{Mode, RouteReport};

use super::client::Target;
use crate::config::Source;
use crate::server::{ModuleStatus, SystemStatus};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    target: Target,
    /// Print the server's answer as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) async fn run(source: Source, args: Args) -> anyhow::Result<ExitCode> {
    let status: SystemStatus = args.target.client(&source)?.get("/v1/system/status").await?;
    if args.json {
        println!("{}", serde_json::to_string_pretty(&status)?);
    } else {
        print!("{status}");
    }
    Ok(ExitCode::SUCCESS)
}

impl Display for SystemStatus {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(why) = &self.config.refused {
            writeln!(f, "The configuration file was refused, and the one before is in force: {why}\n")?;
        }
        if !self.config.needs_restart.is_empty() {
            writeln!(f, "These changes need a restart: {}\n", self.config.needs_restart.join(", "))?;
        }
        let heading = ["MODULE", "MODE", "URL", "DATABASE", "PROCESS", "EVENT LAG"].map(String::from);
        let rows: Vec<_> = [heading].into_iter().chain(self.modules.iter().map(row)).collect();
        for row in &rows {
            let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0) + 2;
            let line: String = row.iter().enumerate().map(|(at, cell)| format!("{cell:0$}", width(at))).collect();
            writeln!(f, "{}", line.trim_end())?;
        }
        let (quiet, notable): (Vec<_>, Vec<_>) =
            self.modules.iter().partition(|module| module.mode == Mode::Local && module.next.safe);
        notable.iter().try_for_each(|module| details(f, module))?;
        if !quiet.is_empty() {
            writeln!(f, "\nTo extract a local module, start `banyan serve --only MODULE --peer URL` and shadow it.")?;
        }
        Ok(())
    }
}

fn row(module: &ModuleStatus) -> [String; 6] {
    let mode = match (&module.canary, module.mode) {
        (Some(canary), _) if canary.returned.is_some() => "canary, returned".to_owned(),
        (Some(canary), _) => format!("canary {}%", canary.percent),
        (None, mode) => format!("{mode:?}").to_lowercase(),
    };
    let database = module.data.as_ref().map(|data| match &data.moving {
        Some(it) => format!("{} to {}: {:?}, {}%", it.from, it.to, it.step, it.percent).to_lowercase(),
        None => data.database.clone(),
    });
    let process = module.process.as_ref().map(|process| format!("{} (v{})", process.pid, process.version));
    let lags = module.subscriptions.iter().map(|subscription| subscription.lag);
    let lag = match (lags.sum::<Option<i64>>(), module.subscriptions.iter().map(|it| it.parked).sum::<i64>()) {
        _ if module.subscriptions.is_empty() => None,
        (None, _) => Some("unknown".to_owned()),
        (Some(lag), 0) => Some(lag.to_string()),
        (Some(lag), parked) => Some(format!("{lag}, {parked} parked")),
    };
    [Some(module.name.clone()), Some(mode), module.url.clone(), database, process, lag]
        .map(|cell| cell.unwrap_or("-".into()))
}

fn details(f: &mut Formatter<'_>, module: &ModuleStatus) -> fmt::Result {
    writeln!(f, "\n{}", module.name)?;
    if !module.routes.is_empty() {
        writeln!(f, "  only {}", module.routes.join(", "))?;
    }
    module.shadow.iter().flat_map(|shadow| &shadow.routes).try_for_each(|route| shadowed(f, route))?;
    if let Some(canary) = &module.canary {
        writeln!(f, "  {} calls to the candidate: {} failed, {} slow", canary.calls, canary.failed, canary.slow)?;
    }
    writeln!(f, "  next: {} ({})", module.next.step, if module.next.safe { "safe" } else { "not safe yet" })?;
    module.next.obstacles.iter().try_for_each(|obstacle| writeln!(f, "    - {obstacle}"))
}

fn shadowed(f: &mut Formatter<'_>, report: &RouteReport) -> fmt::Result {
    let RouteReport { route, failed, skipped, local, candidate, .. } = report;
    let percent = report.match_rate.unwrap_or(0.0) * 100.0;
    writeln!(f, "  {route}: {percent:.1}% of {} match, {failed} unanswered, {skipped} skipped", report.sent())?;
    writeln!(
        f,
        "    median {:.1} ms here and {:.1} ms there, p95 {:.1} ms and {:.1} ms",
        local.median_ms, candidate.median_ms, local.p95_ms, candidate.p95_ms
    )?;
    report.differences.iter().try_for_each(|it| writeln!(f, "    {}: {}, {} times", it.path, it.how, it.count))
}
