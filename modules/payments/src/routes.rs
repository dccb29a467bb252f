use axum::extract::State;
use banyan_payments_api::Payment;
use banyan_platform::db::Db;
use banyan_platform::http::{Json, List, Paging, Path, Query};
use banyan_platform::{Error, Result};
use banyan_types::OrderId;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::store;

pub(crate) fn staff() -> OpenApiRouter<Db> {
    OpenApiRouter::new().routes(routes!(list_payments)).routes(routes!(get_payment))
}

#[derive(Deserialize, IntoParams)]
struct Filter {
    order_id: Option<OrderId>,
}

/// List payments, newest first
#[utoipa::path(get, path = "/v1/payments", params(Filter, Paging<OrderId>),
    responses((status = OK, body = inline(List<Payment>))))]
async fn list_payments(
    State(db): State<Db>,
    Query(filter): Query<Filter>,
    paging: Paging<OrderId>,
) -> Result<Json<List<Payment>>> {
    let payments = match filter.order_id {
        Some(order) => store::find(&db, &[order]).await?,
        None => store::list(&db, paging.after.unwrap_or(OrderId::LAST), paging.fetch()).await?,
    };
    Ok(Json(paging.list(payments, |payment| payment.id)))
}

/// Read a payment
#[utoipa::path(get, path = "/v1/payments/{id}", responses((status = OK, body = Payment)))]
async fn get_payment(State(db): State<Db>, Path(id): Path<OrderId>) -> Result<Json<Payment>> {
    store::find(&db, &[id]).await?.pop().map(Json).ok_or_else(|| Error::not_found("payment"))
}
