use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use banyan_platform::http::{Json, List, Paging, Path, Query};
use banyan_platform::{Error, Result};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::delivery::{Delivery, DeliveryId, Status};
use super::{Channel, Deliveries, store};

pub(super) fn staff() -> OpenApiRouter<Arc<Deliveries>> {
    OpenApiRouter::new()
        .routes(routes!(list_channels))
        .routes(routes!(list_deliveries))
        .routes(routes!(replay_channel))
        .routes(routes!(get_payload))
        .routes(routes!(replay_delivery))
}

#[derive(Serialize, ToSchema)]
struct ChannelSummary {
    name: String,
    events: Vec<&'static str>,
    /// It answered 410, and nothing is sent until it is replayed.
    disabled: bool,
}

#[derive(Deserialize, IntoParams)]
struct Filter {
    #[param(inline)]
    status: Option<Status>,
}

#[derive(Serialize, ToSchema)]
struct ReplayedDeliveries {
    replayed: u64,
}

/// List the webhook endpoints, and `email` if it is set up
#[utoipa::path(get, path = "/v1/integrations/channels", responses((status = OK, body = inline(List<ChannelSummary>))))]
async fn list_channels(State(deliveries): State<Arc<Deliveries>>) -> Result<Json<List<ChannelSummary>>> {
    let disabled = store::disabled(&deliveries.db).await?;
    let summary = |Channel { name, types, .. }: &Channel| ChannelSummary {
        name: name.clone(),
        events: types.iter().copied().collect(),
        disabled: disabled.contains(name),
    };
    Ok(Json(List { items: deliveries.channels.iter().map(summary).collect(), next_cursor: None }))
}

/// Read a channel's delivery log, newest first
#[utoipa::path(get, path = "/v1/integrations/channels/{name}/deliveries", params(Filter, Paging<DeliveryId>),
    responses((status = OK, body = inline(List<Delivery>))))]
async fn list_deliveries(
    State(deliveries): State<Arc<Deliveries>>,
    Path(name): Path<String>,
    Query(filter): Query<Filter>,
    paging: Paging<DeliveryId>,
) -> Result<Json<List<Delivery>>> {
    let all = vec![Status::Pending, Status::Delivered, Status::Skipped, Status::Failed];
    let (statuses, before) = (filter.status.map_or(all, |it| vec![it]), paging.after.unwrap_or(DeliveryId::LAST));
    let found = store::list(&deliveries.db, known(&deliveries, &name)?, &statuses, before, paging.fetch()).await?;
    Ok(Json(paging.list(found, |delivery| delivery.id)))
}

/// Send all that a channel has not delivered, now
///
/// This also enables an endpoint that answered 410.
#[utoipa::path(post, path = "/v1/integrations/channels/{name}/replay",
    responses((status = ACCEPTED, body = ReplayedDeliveries)))]
async fn replay_channel(
    State(deliveries): State<Arc<Deliveries>>,
    Path(name): Path<String>,
) -> Result<impl IntoResponse> {
    let replayed = store::replay_channel(&deliveries.db, known(&deliveries, &name)?).await?;
    Ok(accepted(&deliveries, replayed))
}

/// Read the event that a delivery carries
#[utoipa::path(get, path = "/v1/integrations/deliveries/{id}/payload", responses((status = OK, body = Object)))]
async fn get_payload(
    State(deliveries): State<Arc<Deliveries>>,
    Path(id): Path<DeliveryId>,
) -> Result<impl IntoResponse> {
    let payload = store::payload(&deliveries.db, id).await?.ok_or_else(|| Error::not_found("delivery"))?;
    Ok(([(header::CONTENT_TYPE, "application/json")], payload))
}

/// Send one delivery again, even if it was delivered
#[utoipa::path(post, path = "/v1/integrations/deliveries/{id}/replay",
    responses((status = ACCEPTED, body = ReplayedDeliveries)))]
async fn replay_delivery(
    State(deliveries): State<Arc<Deliveries>>,
    Path(id): Path<DeliveryId>,
) -> Result<impl IntoResponse> {
    match store::replay(&deliveries.db, &[id]).await? {
        0 => Err(Error::not_found("delivery")),
        replayed => Ok(accepted(&deliveries, replayed)),
    }
}

fn known<'a>(deliveries: &Deliveries, name: &'a str) -> Result<&'a str> {
    deliveries.channels.iter().any(|it| it.name == name).then_some(name).ok_or_else(|| Error::not_found("channel"))
}

fn accepted(deliveries: &Deliveries, replayed: u64) -> (StatusCode, Json<ReplayedDeliveries>) {
    deliveries.hurry();
    (StatusCode::ACCEPTED, Json(ReplayedDeliveries { replayed }))
}
