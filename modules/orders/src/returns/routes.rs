use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use banyan_orders_api::{Note, Return, ReturnId, ReturnStatus};
use banyan_platform::http::{Caller, IdempotencyKey, Json, List, Paging, Path, Query};
use banyan_platform::{Error, Result, Trace};
use banyan_types::OrderId;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::rules::{Receipt, ReturnRequest};
use super::store;
use crate::Orders;
use crate::customers::check_owner;

pub(crate) fn customers() -> OpenApiRouter<Arc<Orders>> {
    OpenApiRouter::new().routes(routes!(request_return, list_returns_of_order)).routes(routes!(get_return))
}

pub(crate) fn staff() -> OpenApiRouter<Arc<Orders>> {
    OpenApiRouter::new()
        .routes(routes!(list_returns))
        .routes(routes!(approve_return))
        .routes(routes!(refuse_return))
        .routes(routes!(receive_return))
        .routes(routes!(retry_return))
}

/// Ask to send units of an order back
///
/// 409 unless the order has been shipped. The same key and request give the same return, as it now stands.
#[utoipa::path(post, path = "/v1/orders/{id}/returns", params(IdempotencyKey), responses((status = CREATED, body = Return)))]
async fn request_return(
    State(orders): State<Arc<Orders>>,
    (trace, caller, key): (Trace, Caller, IdempotencyKey),
    Path(id): Path<OrderId>,
    Json(request): Json<ReturnRequest>,
) -> Result<impl IntoResponse> {
    let opened = orders.returns.open(id, request, key, (&caller, trace)).await?;
    Ok((StatusCode::CREATED, [(header::LOCATION, format!("/v1/orders/returns/{}", opened.id))], Json(opened)))
}

/// List all of an order's returns, newest first
#[utoipa::path(get, path = "/v1/orders/{id}/returns", responses((status = OK, body = inline(List<Return>))))]
async fn list_returns_of_order(
    State(orders): State<Arc<Orders>>,
    caller: Caller,
    Path(id): Path<OrderId>,
) -> Result<Json<List<Return>>> {
    orders.visible(id, &caller).await?;
    Ok(Json(List { items: store::of_order(orders.db(), id).await?, next_cursor: None }))
}

/// Read a return
#[utoipa::path(get, path = "/v1/orders/returns/{id}", responses((status = OK, body = Return)))]
async fn get_return(
    State(orders): State<Arc<Orders>>,
    caller: Caller,
    Path(id): Path<ReturnId>,
) -> Result<Json<Return>> {
    let missing = || Error::not_found("return");
    let found = store::find(orders.db(), id).await?.ok_or_else(missing)?.state;
    let order = orders.find.submit(found.order_id).await?.ok_or_else(missing)?.order;
    check_owner(&caller, &order.customer_id, "return").map(|()| Json(found))
}

#[derive(Deserialize, IntoParams)]
struct Filter {
    status: Option<ReturnStatus>,
}

/// List returns, newest first
#[utoipa::path(get, path = "/v1/orders/returns", params(Filter, Paging<ReturnId>), responses((status = OK, body = inline(List<Return>))))]
async fn list_returns(
    State(orders): State<Arc<Orders>>,
    Query(Filter { status }): Query<Filter>,
    paging: Paging<ReturnId>,
) -> Result<Json<List<Return>>> {
    let found = store::list(orders.db(), status, paging.after.unwrap_or(ReturnId::LAST), paging.fetch()).await?;
    Ok(Json(paging.list(found, |found| found.id)))
}

#[derive(Deserialize, ToSchema)]
#[schema(as = ReturnDecision)]
struct Decision {
    /// The buyer can read it.
    answer: Option<Note>,
}

/// Approve a return
///
/// It may be repeated. 409 if the return was refused.
#[utoipa::path(post, path = "/v1/orders/returns/{id}/approve", responses((status = OK, body = Return)))]
async fn approve_return(
    State(orders): State<Arc<Orders>>,
    (trace, caller): (Trace, Caller),
    Path(id): Path<ReturnId>,
    Json(Decision { answer }): Json<Decision>,
) -> Result<Json<Return>> {
    orders.returns.act(id, (&caller, trace), |case, order, _, act| case.approve(order, answer, act)).await.map(Json)
}

/// Refuse a return
///
/// It may be repeated. 409 once the goods are received, unless payments has refused their refund.
#[utoipa::path(post, path = "/v1/orders/returns/{id}/refuse", responses((status = OK, body = Return)))]
async fn refuse_return(
    State(orders): State<Arc<Orders>>,
    (trace, caller): (Trace, Caller),
    Path(id): Path<ReturnId>,
    Json(Decision { answer }): Json<Decision>,
) -> Result<Json<Return>> {
    orders.returns.act(id, (&caller, trace), |case, order, _, act| case.refuse(order, answer, act)).await.map(Json)
}

/// Receive the goods of an approved return
///
/// They are restocked and refunded in the background. A repeat changes nothing.
#[utoipa::path(post, path = "/v1/orders/returns/{id}/receive", responses((status = ACCEPTED, body = Return)))]
async fn receive_return(
    State(orders): State<Arc<Orders>>,
    (trace, caller): (Trace, Caller),
    Path(id): Path<ReturnId>,
    Json(receipt): Json<Receipt>,
) -> Result<(StatusCode, Json<Return>)> {
    let received =
        orders.returns.act(id, (&caller, trace), |case, order, all, act| case.receive(order, all, &receipt, act));
    Ok((StatusCode::ACCEPTED, Json(received.await?)))
}

/// Try a return's current step again now
///
/// 409 if the return is at rest.
#[utoipa::path(post, path = "/v1/orders/returns/{id}/retry", responses((status = ACCEPTED, body = Return)))]
async fn retry_return(
    State(orders): State<Arc<Orders>>,
    (trace, caller): (Trace, Caller),
    Path(id): Path<ReturnId>,
) -> Result<(StatusCode, Json<Return>)> {
    let retried = orders.returns.act(id, (&caller, trace), |case, order, _, act| case.retry(order, act));
    Ok((StatusCode::ACCEPTED, Json(retried.await?)))
}
