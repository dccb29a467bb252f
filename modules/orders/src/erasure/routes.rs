use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use banyan_platform::http::{Caller, Json, Path};
use banyan_platform::{Error, Result};
use banyan_types::CustomerId;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::ErasureId;
use crate::Orders;
use crate::order::CLOSED;

pub(crate) fn staff() -> OpenApiRouter<Arc<Orders>> {
    OpenApiRouter::new().routes(routes!(erase_customer)).routes(routes!(get_erasure))
}

#[derive(Deserialize, ToSchema)]
struct ErasureRequest {
    customer_id: CustomerId,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Erasure)]
struct Report {
    id: ErasureId,
    done: bool,
}

/// Erase a customer's personal data
///
/// It is done in the background, and cannot be undone. 409 while one of their orders is still to be shipped.
#[utoipa::path(post, path = "/v1/orders/erasures", responses((status = ACCEPTED, body = Report)))]
async fn erase_customer(
    State(orders): State<Arc<Orders>>,
    caller: Caller,
    Json(ErasureRequest { customer_id }): Json<ErasureRequest>,
) -> Result<impl IntoResponse> {
    let id = ErasureId::generate();
    let open = sqlx::query_scalar!(
        "SELECT id FROM orders WHERE customer_id = $1
             AND (SELECT status FROM order_states WHERE id = orders.id) <> ALL($2)
         LIMIT 1",
        customer_id as _,
        &CLOSED as _
    );
    if let Some(order) = open.fetch_optional(orders.db()).await? {
        return Err(Error::conflict(format!("order {order} still needs its address; ship or cancel it first")));
    }
    sqlx::query!(
        "INSERT INTO erasures (id, requested_by, customer_id) VALUES ($1, $2, $3)",
        id.0,
        caller.to_string(),
        customer_id as _
    )
    .execute(orders.db())
    .await?;
    Ok((
        StatusCode::ACCEPTED,
        [(header::LOCATION, format!("/v1/orders/erasures/{id}"))],
        Json(Report { id, done: false }),
    ))
}

/// See whether an erasure is done
#[utoipa::path(get, path = "/v1/orders/erasures/{id}", responses((status = OK, body = Report)))]
async fn get_erasure(State(orders): State<Arc<Orders>>, Path(id): Path<ErasureId>) -> Result<Json<Report>> {
    let report =
        sqlx::query_as!(Report, r#"SELECT id, customer_id IS NULL AS "done!" FROM erasures WHERE id = $1"#, id.0);
    report.fetch_optional(orders.db()).await?.map(Json).ok_or_else(|| Error::not_found("erasure"))
}
