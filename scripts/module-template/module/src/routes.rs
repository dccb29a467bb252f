use std::sync::Arc;

use axum::extract::State;
use banyan_{{name}}_api::Entry;
use banyan_orders_api::OrderStatus;
use banyan_platform::api::only;
use banyan_platform::http::{Json, Path};
use banyan_platform::{Error, Result, Trace};
use banyan_types::OrderId;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::{Service, entries};

pub(crate) fn staff() -> OpenApiRouter<Arc<Service>> {
    OpenApiRouter::new().routes(routes!(get_entry))
}

#[derive(Serialize, ToSchema)]
#[schema(as = {{Name}}EntryReply)]
struct Reply {
    #[serde(flatten)]
    entry: Entry,
    /// As the order stands now.
    status: OrderStatus,
}

/// Read an order's entry
#[utoipa::path(get, path = "/v1/{{name}}/entries/{order_id}", responses((status = OK, body = Reply)))]
async fn get_entry(
    State(service): State<Arc<Service>>,
    trace: Trace,
    Path(order_id): Path<OrderId>,
) -> Result<Json<Reply>> {
    let entry = entries::find(&service.db, &[order_id]).await?.remove(0).ok_or_else(|| Error::not_found("entry"))?;
    let order = only(service.orders.orders(vec![trace.with(order_id)]).await).known()?;
    Ok(Json(Reply { entry, status: order.map_err(|_| Error::not_found("order"))?.status }))
}
