use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use banyan_platform::http::{Caller, IdempotencyKey, Json, Wait};
use banyan_platform::{Result, Trace, Traced};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{OrderRequest, Placement};
use crate::Orders;
use crate::order::Reply;

pub(crate) fn customers() -> OpenApiRouter<Arc<Orders>> {
    OpenApiRouter::new().routes(routes!(place_order))
}

/// Place an order
///
/// The order is stored as `pending` and checked out in the background. The same key and request
/// give the same order, as it now stands.
#[utoipa::path(post, path = "/v1/orders", params(IdempotencyKey, Wait), responses((status = CREATED, body = Reply)))]
async fn place_order(
    State(orders): State<Arc<Orders>>,
    (trace, caller): (Trace, Caller),
    (key, wait): (IdempotencyKey, Wait),
    Json(request): Json<OrderRequest>,
) -> Result<Response> {
    let customer = orders.buyer(&caller, request.customer_id.as_ref())?;
    orders.place(trace.with(Placement::new(request, customer, caller, key)?), wait).await
}

impl Orders {
    pub(crate) async fn place(&self, placement: Traced<Placement>, wait: Wait) -> Result<Response> {
        Ok(self.created(self.counter.place(placement).await?, wait).await)
    }

    pub(crate) async fn created(&self, placed: Reply, wait: Wait) -> Response {
        let location = [(header::LOCATION, format!("/v1/orders/{}", placed.order.id))];
        (StatusCode::CREATED, location, Json(self.settled(placed, wait).await)).into_response()
    }
}
