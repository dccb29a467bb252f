//! The next step of an extraction, and the evidence that it needs.

use banyan_platform::api::CanaryReport;
use banyan_platform::outbound::Circuit;
use banyan_proxy::{Mode, ShadowReport};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::ModuleStatus;

/// Fewer reads or calls than this prove little.
const ENOUGH: u64 = 100;
/// Data that changes between two reads can leave a stray difference.
const MATCH_RATE: f64 = 0.99;

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub(crate) struct NextStep {
    /// What to do, in words.
    pub step: String,
    pub safe: bool,
    /// Why it is not safe yet.
    pub obstacles: Vec<String>,
}

impl NextStep {
    pub(super) fn of(module: &ModuleStatus) -> Self {
        let mut obstacles = Vec::from_iter(module.problem.clone());
        obstacles.extend(health(module));
        obstacles.extend(module.shadow.iter().flat_map(shadowing));
        obstacles.extend(module.canary.as_ref().and_then(canary));
        Self { step: step(module), safe: obstacles.is_empty(), obstacles }
    }
}

fn step(module: &ModuleStatus) -> String {
    let name = &module.name;
    if let Some(moving) = module.data.as_ref().and_then(|data| data.moving.as_ref()) {
        return format!(
            "let the move end; if it was interrupted, run `banyan data move {name} --to {}` again",
            moving.to
        );
    }
    match module.mode {
        Mode::Local => format!(
            "start `banyan serve --only {name} --peer URL --listen 127.0.0.1:8081`, \
             and set mode = \"shadow\" and url = \"http://127.0.0.1:8081\""
        ),
        Mode::Shadow => "set mode = \"canary\" and percent = 10".to_owned(),
        Mode::Canary if module.canary.as_ref().is_some_and(|it| it.percent < 50) => "set percent = 50".to_owned(),
        Mode::Canary => "set mode = \"remote\"".to_owned(),
        Mode::Remote if !module.routes.is_empty() => "shadow further routes, or the whole module".to_owned(),
        Mode::Remote => match module.data.as_ref().filter(|data| data.database != "main") {
            None => format!("run `banyan data move {name} --to DATABASE`, with --dry-run first"),
            Some(data) => match data.old_copies.first() {
                Some(old) => format!("run `banyan data drop-old {name} --from {old}`"),
                None => "nothing; it is fully extracted".to_owned(),
            },
        },
    }
}

fn health(module: &ModuleStatus) -> Vec<String> {
    let mut obstacles = Vec::new();
    if module.breaker == Some(Circuit::Open) {
        obstacles.push("the circuit breaker is open".to_owned());
    }
    if let Some(data) = &module.data {
        obstacles.extend(data.moving.as_ref().map(|moving| format!("its data is moving to {}", moving.to)));
        let elsewhere = module.candidate.as_ref().map(|it| &it.data.database).filter(|it| **it != data.database);
        obstacles.extend(elsewhere.map(|other| format!("the candidate uses {other}, and not {}", data.database)));
    }
    match (module.process.as_ref(), module.candidate.as_ref().map(|candidate| &candidate.process)) {
        (Some(own), Some(candidate)) if own.id == candidate.id => {
            obstacles
                .push(format!("`url` leads back to this process; start the candidate with --only {}", module.name));
        }
        (_, Some(process)) | (Some(process), None) if !process.workers => {
            obstacles.push(format!("process {} runs no workers; restart it without --no-workers", process.pid));
        }
        _ => {}
    }
    for subscription in &module.subscriptions {
        obstacles.extend(subscription.problem.as_ref().map(|problem| format!("{}: {problem}", subscription.name)));
    }
    obstacles
}

fn shadowing(report: &ShadowReport) -> Vec<String> {
    let sent: u64 = report.routes.iter().map(|route| route.sent()).sum();
    let poor = report.routes.iter().filter(|route| route.match_rate.is_some_and(|rate| rate < MATCH_RATE));
    let poor = poor.map(|route| format!("{} matched {} of {} times", route.route, route.matched, route.sent()));
    poor.chain((sent < ENOUGH).then(|| format!("only {sent} of {ENOUGH} reads have been compared"))).collect()
}

fn canary(report: &CanaryReport) -> Option<String> {
    match &report.returned {
        Some(reason) => {
            Some(format!("traffic has returned, because {reason}; change the module's routing to try again"))
        }
        None => {
            (report.calls < ENOUGH).then(|| format!("the candidate has had only {} of {ENOUGH} calls", report.calls))
        }
    }
}
