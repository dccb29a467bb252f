//! The routes that belong to the process and to no module.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::routing::get;
use banyan_platform::host::{Host, Placement};
use banyan_platform::http::{Access, Json, finish_router};
use banyan_platform::{Error, Result};
use futures_util::future::try_join_all;
use metrics_exporter_prometheus::PrometheusHandle;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use utoipa_swagger_ui::{Config, SwaggerUi};

use super::{openapi, status};

pub(super) fn routes(sources: status::Sources, metrics: PrometheusHandle) -> Router {
    let host = Arc::clone(&sources.host);
    let probes = OpenApiRouter::new().routes(routes!(healthz)).routes(routes!(readyz)).with_state(Arc::clone(&host));
    let staff = OpenApiRouter::new().routes(routes!(read_metrics)).with_state(metrics).merge(status::routes(sources));
    let (router, own) =
        Access::Anyone.guard("system", probes).merge(Access::Staff.guard("system", staff)).split_for_parts();

    let document = Arc::new(tokio::sync::OnceCell::new());
    let openapi = async move || {
        let build = async || serde_json::value::to_raw_value(&openapi::document(&host, own)?).map_err(Error::fault);
        document.get_or_try_init(build).await.cloned().map(Json)
    };
    // The page asks nothing of any other site.
    let page = SwaggerUi::new("/docs").config(Config::from("/openapi.json").validator_url("none"));
    let docs = Access::Anyone.guard("system", Router::new().route("/openapi.json", get(openapi)).merge(page).into());
    finish_router(router.merge(docs))
}

/// Is the process alive?
///
/// It checks nothing outside the process.
#[utoipa::path(get, path = "/healthz", responses((status = OK, body = str, content_type = "text/plain")))]
async fn healthz() -> &'static str {
    "ok\n"
}

/// Should the process be sent traffic?
///
/// 503 while it starts or stops, or if a module that it hosts cannot reach its database. Remote
/// modules are not checked, so one that is down does not take this process out of service.
#[utoipa::path(get, path = "/readyz", responses((status = OK, body = str, content_type = "text/plain")))]
async fn readyz(State(host): State<Arc<Host>>) -> Result<&'static str> {
    if host.draining().is_cancelled() {
        return Err(Error::unavailable("the process is stopping"));
    }
    if let Some(slot) = host.slots().iter().find(|slot| matches!(*slot.placement(), Placement::Stopped)) {
        return Err(slot.stopped());
    }
    let pings = try_join_all(host.instances().map(async |instance| instance.db().ping().await));
    let answered = tokio::time::timeout(Duration::from_secs(2), pings).await;
    answered
        .ok()
        .and_then(Result::ok)
        .map(|_| "ready\n")
        .ok_or_else(|| Error::unavailable("the database is not available"))
}

/// Read the metrics, in Prometheus's text format
#[utoipa::path(get, path = "/metrics", responses((status = OK, body = str, content_type = "text/plain")))]
async fn read_metrics(State(metrics): State<PrometheusHandle>) -> String {
    metrics.render()
}
