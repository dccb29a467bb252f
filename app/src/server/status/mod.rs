//! `GET /v1/system/status`: where each module is, and how its extraction is going.

mod key;
mod neighbours;
mod next;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use banyan_platform::api::{CanaryReport, only};
use banyan_platform::db::Residence;
use banyan_platform::events::SubscriptionStatus;
use banyan_platform::host::{Host, Inspect, Inspection, Module, Placement, Process, Traffic};
use banyan_platform::http::Json;
use banyan_platform::outbound::Circuit;
use banyan_platform::{Error, Result, Trace, deadline};
use banyan_proxy::{Departure, Mode, Proxy, ShadowReport};
use futures_util::future::join_all;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub(super) use self::neighbours::Neighbours;
pub(crate) use self::next::NextStep;
use super::reload::ConfigStatus;

/// A module that hangs must not hide the others.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct SystemStatus {
    /// The process that has answered. Shadow and canary results are its own.
    pub process: Process,
    pub config: ConfigStatus,
    pub modules: Vec<ModuleStatus>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub(crate) struct ModuleStatus {
    pub name: String,
    pub neighbours: Neighbours,
    pub mode: Mode,
    /// Null if the mode is `local`.
    pub url: Option<String>,
    /// The routes that the mode is limited to. If empty, it is the whole module's.
    pub routes: Vec<String>,
    /// The circuit breaker in front of `url`.
    pub breaker: Option<Circuit>,
    pub shadow: Option<ShadowReport>,
    pub canary: Option<CanaryReport>,
    /// Where the module runs. Null if it did not answer.
    pub process: Option<Process>,
    /// What the Banyan process at `url` says of the module, while the whole module is in `shadow` or `canary`.
    pub candidate: Option<Inspection>,
    /// Its database, and any move that is under way. Null if it did not answer.
    pub data: Option<Residence>,
    pub subscriptions: Vec<SubscriptionStatus>,
    /// As `process` has counted it. Null if it did not answer.
    pub traffic: Option<Traffic>,
    /// Why the module, or its candidate, could not say how it is.
    pub problem: Option<String>,
    pub next: NextStep,
}

#[derive(Clone)]
pub(super) struct Sources {
    pub host: Arc<Host>,
    pub proxy: Arc<Proxy>,
    pub config: Arc<Mutex<ConfigStatus>>,
    pub neighbours: Arc<BTreeMap<&'static str, Neighbours>>,
}

pub(super) fn routes(sources: Sources) -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(read_status)).routes(routes!(key::read_key)).with_state(sources)
}

/// See where each module runs, and what is next in its extraction
///
/// A remote module is asked for its own part. One that does not answer has a `problem`.
#[utoipa::path(get, path = "/v1/system/status", responses((status = OK, body = SystemStatus)))]
async fn read_status(State(sources): State<Sources>) -> Json<SystemStatus> {
    let modules = join_all(sources.host.slots().iter().map(|slot| sources.module(slot.module()))).await;
    Json(SystemStatus { process: sources.host.process(), config: sources.config.lock().clone(), modules })
}

impl Sources {
    async fn module(&self, module: &Module) -> ModuleStatus {
        let neighbours = self.neighbours[module.name].clone();
        let mut status = ModuleStatus { name: module.name.to_owned(), neighbours, ..ModuleStatus::default() };
        let departure = self.proxy.departure(module.name);
        let own = async { inspect(self.host.client_of(module.name).map_err(Error::fault)?).await };
        let (own, candidate) = tokio::join!(own, candidate(module, departure.as_deref()));
        match candidate {
            Ok(candidate) => status.candidate = candidate,
            Err(error) => status.problem = Some(format!("the candidate does not answer: {error}")),
        }
        status.traffic = own.as_ref().ok().map(|own| own.traffic.clone());
        match own {
            Ok(own) => {
                (status.process, status.data, status.subscriptions) =
                    (Some(own.process), Some(own.data), own.subscriptions)
            }
            Err(error) => status.problem = Some(error.to_string()),
        }
        if let Some(departure) = departure {
            (status.mode, status.routes) = (departure.route.mode(), departure.route.only.clone());
            status.url = Some(departure.route.url.origin().ascii_serialization());
            status.breaker = Some(departure.peer().circuit());
            (status.shadow, status.canary) = (departure.shadow(), departure.canary());
        }
        status.next = NextStep::of(&status);
        status
    }
}

/// Single routes may go to a service that is not Banyan, so that is not asked.
async fn candidate(module: &Module, departure: Option<&Departure>) -> Result<Option<Inspection>> {
    let Some(trial) = departure.filter(|it| it.route.mode() != Mode::Remote && it.route.only.is_empty()) else {
        return Ok(None);
    };
    Ok(Some(inspect(Placement::Remote(Arc::clone(trial.peer())).client(module)).await?))
}

async fn inspect(module: Arc<dyn Inspect>) -> Result<Inspection> {
    let answers = deadline::within(PATIENCE, module.inspect(vec![Trace::start().with(())])).await;
    only(answers.ok_or_else(|| Error::unavailable("it did not answer in time"))?).done()
}
