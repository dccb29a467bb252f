use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use banyan_platform::http::{Caller, IdempotencyKey, IfMatch, Json, List, Paging, Path, Query, Versioned};
use banyan_platform::{Error, Result, Trace};
use banyan_types::{OrderId, Sku};
use banyan_warehouse_api::{Counted, Policy, Stock, TrackingNumber};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::adjustments::{self, Adjust, Adjusted, Adjustment, AdjustmentId, AdjustmentReason, Amount};
use crate::shipments::{self, Dispatch, News, Parcel};
use crate::{Warehouse, stock};

pub(crate) fn staff() -> OpenApiRouter<Arc<Warehouse>> {
    OpenApiRouter::new()
        .routes(routes!(list_stock))
        .routes(routes!(get_stock, put_stock))
        .routes(routes!(list_adjustments, adjust_stock))
        .routes(routes!(list_shipments))
        .routes(routes!(get_shipment))
        .routes(routes!(ship))
        .routes(routes!(deliver))
}

/// List stock by SKU
#[utoipa::path(get, path = "/v1/warehouse/stock", params(Paging<Sku>), responses((status = OK, body = inline(List<Stock>))))]
async fn list_stock(State(warehouse): State<Arc<Warehouse>>, paging: Paging<Sku>) -> Result<Json<List<Stock>>> {
    let stock = stock::list(&warehouse.db, paging.after.as_ref(), paging.fetch()).await?;
    Ok(Json(paging.list(stock, |stock| stock.sku.clone())))
}

/// Read a SKU's stock
#[utoipa::path(get, path = "/v1/warehouse/stock/{sku}", responses((status = OK, body = Stock)))]
async fn get_stock(State(warehouse): State<Arc<Warehouse>>, Path(sku): Path<Sku>) -> Result<Versioned<Stock>> {
    let stock = stock::find(&warehouse.db, &sku).await?.ok_or_else(|| Error::not_found("stock record"))?;
    Ok(Versioned(stock.version, stock))
}

#[derive(Deserialize, ToSchema)]
struct StockCount {
    #[schema(minimum = 0)]
    on_hand: i64,
    /// Stays as it is if absent. A new record is `tracked`.
    policy: Option<Policy>,
    reason: Option<AdjustmentReason>,
}

/// Set what is on hand
///
/// 409 if that is less than what is reserved of a tracked SKU.
#[utoipa::path(put, path = "/v1/warehouse/stock/{sku}", params(IfMatch),
    responses((status = OK, body = Stock), (status = CREATED, body = Stock)))]
async fn put_stock(
    State(warehouse): State<Arc<Warehouse>>,
    (trace, by): (Trace, Caller),
    Path(sku): Path<Sku>,
    if_match: IfMatch,
    Json(count): Json<StockCount>,
) -> Result<(StatusCode, Versioned<Stock>)> {
    if count.on_hand < 0 {
        return Err(Error::invalid("on_hand", "must not be negative"));
    }
    let amount = Amount::To { on_hand: Some(count.on_hand), policy: count.policy, dry_run: false };
    let adjust = Adjust { sku, amount, reason: count.reason, if_match, by: by.to_string() };
    warehouse.adjust.submit(trace.with(adjust)).await?.map(reply)
}

#[derive(Deserialize, ToSchema)]
struct StockDelta {
    delta: i64,
    reason: Option<AdjustmentReason>,
}

/// Add to or take from what is on hand
///
/// A SKU with no record starts from zero. 409 if less would be left than is reserved.
#[utoipa::path(post, path = "/v1/warehouse/stock/{sku}/adjustments", params(IdempotencyKey, IfMatch),
    responses((status = OK, description = "The key was seen before", body = Stock), (status = CREATED, body = Stock)))]
async fn adjust_stock(
    State(warehouse): State<Arc<Warehouse>>,
    (trace, by): (Trace, Caller),
    Path(sku): Path<Sku>,
    (key, if_match): (IdempotencyKey, IfMatch),
    Json(change): Json<StockDelta>,
) -> Result<(StatusCode, Versioned<Stock>)> {
    let adjust =
        Adjust { sku, amount: Amount::By(change.delta, key), reason: change.reason, if_match, by: by.to_string() };
    warehouse.adjust.submit(trace.with(adjust)).await?.map(reply)
}

fn reply(Adjusted { stock, outcome }: Adjusted) -> (StatusCode, Versioned<Stock>) {
    (if outcome == Counted::Created { StatusCode::CREATED } else { StatusCode::OK }, Versioned(stock.version, stock))
}

/// List a SKU's counts and adjustments, newest first
#[utoipa::path(get, path = "/v1/warehouse/stock/{sku}/adjustments", params(Paging<AdjustmentId>),
    responses((status = OK, body = inline(List<Adjustment>))))]
async fn list_adjustments(
    State(warehouse): State<Arc<Warehouse>>,
    Path(sku): Path<Sku>,
    paging: Paging<AdjustmentId>,
) -> Result<Json<List<Adjustment>>> {
    let before = paging.after.unwrap_or(AdjustmentId::LAST);
    let history = adjustments::history(&warehouse.db, &sku, before, paging.fetch()).await?;
    Ok(Json(paging.list(history, |adjustment| adjustment.id)))
}

#[derive(Deserialize, IntoParams)]
struct Filter {
    order_id: Option<OrderId>,
}

/// List shipments, newest first
#[utoipa::path(get, path = "/v1/warehouse/shipments", params(Filter, Paging<OrderId>),
    responses((status = OK, body = inline(List<Parcel>))))]
async fn list_shipments(
    State(warehouse): State<Arc<Warehouse>>,
    Query(filter): Query<Filter>,
    paging: Paging<OrderId>,
) -> Result<Json<List<Parcel>>> {
    let parcels = match filter.order_id {
        Some(order) => shipments::find(&warehouse.db, &[order]).await?,
        None => shipments::list(&warehouse.db, paging.after.unwrap_or(OrderId::LAST), paging.fetch()).await?,
    };
    Ok(Json(paging.list(parcels, |parcel| parcel.shipment.id)))
}

/// Read a shipment
#[utoipa::path(get, path = "/v1/warehouse/shipments/{id}", responses((status = OK, body = Parcel)))]
async fn get_shipment(State(warehouse): State<Arc<Warehouse>>, Path(id): Path<OrderId>) -> Result<Json<Parcel>> {
    shipments::find(&warehouse.db, &[id]).await?.pop().map(Json).ok_or_else(|| Error::not_found("shipment"))
}

#[derive(Deserialize, ToSchema)]
struct Handover {
    tracking_number: Option<TrackingNumber>,
}

/// Record that a shipment has left
///
/// Its items are no longer on hand or reserved. 409 if it was cancelled, or waits for back-ordered items.
#[utoipa::path(post, path = "/v1/warehouse/shipments/{id}/ship", responses((status = OK, body = Parcel)))]
async fn ship(
    State(warehouse): State<Arc<Warehouse>>,
    trace: Trace,
    Path(id): Path<OrderId>,
    Json(handover): Json<Handover>,
) -> Result<Json<Parcel>> {
    warehouse.dispatch.submit(trace.with(Dispatch { id, news: News::Left(handover.tracking_number) })).await?.map(Json)
}

/// Record that a shipment has arrived
///
/// 409 if it has not been shipped.
#[utoipa::path(post, path = "/v1/warehouse/shipments/{id}/deliver", responses((status = OK, body = Parcel)))]
async fn deliver(
    State(warehouse): State<Arc<Warehouse>>,
    trace: Trace,
    Path(id): Path<OrderId>,
) -> Result<Json<Parcel>> {
    warehouse.dispatch.submit(trace.with(Dispatch { id, news: News::Arrived })).await?.map(Json)
}
