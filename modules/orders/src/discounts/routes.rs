use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use banyan_orders_api::DiscountCode;
use banyan_platform::http::{Json, List, Paging, Path};
use banyan_platform::{Error, Result};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::Orders;
use crate::pricing::{Discount, Terms};

pub(crate) fn staff() -> OpenApiRouter<Arc<Orders>> {
    OpenApiRouter::new().routes(routes!(list_discounts)).routes(routes!(get_discount, put_discount, delete_discount))
}

/// List discounts by code
#[utoipa::path(get, path = "/v1/orders/discounts", params(Paging<DiscountCode>),
    responses((status = OK, body = inline(List<Discount>))))]
async fn list_discounts(
    State(orders): State<Arc<Orders>>,
    paging: Paging<DiscountCode>,
) -> Result<Json<List<Discount>>> {
    let discounts = super::list(orders.db(), paging.after.as_deref().unwrap_or_default(), paging.fetch()).await?;
    Ok(Json(paging.list(discounts, |discount| discount.code.clone())))
}

/// Read a discount
#[utoipa::path(get, path = "/v1/orders/discounts/{code}", responses((status = OK, body = Discount)))]
async fn get_discount(State(orders): State<Arc<Orders>>, Path(code): Path<DiscountCode>) -> Result<Json<Discount>> {
    super::find(orders.db(), &code).await?.map(Json).ok_or_else(|| Error::not_found("discount"))
}

/// Create a discount, or replace its terms
///
/// It keeps its count of uses.
#[utoipa::path(put, path = "/v1/orders/discounts/{code}",
    responses((status = OK, body = Discount), (status = CREATED, body = Discount)))]
async fn put_discount(
    State(orders): State<Arc<Orders>>,
    Path(code): Path<DiscountCode>,
    Json(terms): Json<Terms>,
) -> Result<(StatusCode, Json<Discount>)> {
    terms.check()?;
    let (discount, is_new) = super::put(orders.db(), &code, terms).await?;
    Ok((if is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(discount)))
}

/// Delete a discount
///
/// Orders keep what it took off. Deleting what is not there succeeds.
#[utoipa::path(delete, path = "/v1/orders/discounts/{code}", responses((status = NO_CONTENT)))]
async fn delete_discount(State(orders): State<Arc<Orders>>, Path(code): Path<DiscountCode>) -> Result<StatusCode> {
    super::delete(orders.db(), &code).await.map(|()| StatusCode::NO_CONTENT)
}
