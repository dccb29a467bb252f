use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use banyan_orders_api::OrderStatus;
use banyan_platform::http::{Caller, IdempotencyKey, Json, List, Paging, Path, Query, Wait};
use banyan_platform::saga::Progress;
use banyan_platform::{Error, Result, Time, Trace, now};
use banyan_types::{CustomerId, OrderId};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::Orders;
use crate::checkout::Step;
use crate::history::HistoryEntry;
use crate::order::{Act, Aggregate, NotAllowed, Reply};
use crate::placement::{OrderRequest, Placement};
use crate::store::Selection;

pub(crate) fn customers() -> OpenApiRouter<Arc<Orders>> {
    OpenApiRouter::new()
        .routes(routes!(place_order, list_orders))
        .routes(routes!(get_order))
        .routes(routes!(get_history))
        .routes(routes!(cancel_order))
}

pub(crate) fn staff() -> OpenApiRouter<Arc<Orders>> {
    OpenApiRouter::new().routes(routes!(list_stuck_sagas)).routes(routes!(retry_saga))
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
) -> Result<impl IntoResponse> {
    let placed = orders.place.submit(trace.with(Placement::new(request, caller, key)?)).await??;
    let location = [(header::LOCATION, format!("/v1/orders/{}", placed.order.id))];
    Ok((StatusCode::CREATED, location, Json(orders.settled(placed, wait).await)))
}

#[derive(Deserialize, IntoParams)]
struct Filter {
    status: Option<OrderStatus>,
    /// For staff. A customer always sees their own.
    customer_id: Option<CustomerId>,
}

/// List orders, newest first
#[utoipa::path(get, path = "/v1/orders", params(Filter, Paging<OrderId>), responses((status = OK, body = inline(List<Reply>))))]
async fn list_orders(
    State(orders): State<Arc<Orders>>,
    caller: Caller,
    Query(Filter { status, customer_id }): Query<Filter>,
    paging: Paging<OrderId>,
) -> Result<Json<List<Reply>>> {
    let selection = match (caller, customer_id) {
        (Caller::Customer(customer) | Caller::Guest(customer), _) | (_, Some(customer)) => {
            Selection::Customer(customer, status)
        }
        (_, None) => status.map_or(Selection::All, Selection::Status),
    };
    let found = orders.desk.store.list(selection, paging.after.unwrap_or(OrderId::LAST), paging.fetch()).await?;
    Ok(Json(paging.list(found.iter().map(Aggregate::reply).collect(), |reply| reply.order.id)))
}

/// Read an order
#[utoipa::path(get, path = "/v1/orders/{id}", params(Wait), responses((status = OK, body = Reply)))]
async fn get_order(
    State(orders): State<Arc<Orders>>,
    (caller, wait): (Caller, Wait),
    Path(id): Path<OrderId>,
) -> Result<Json<Reply>> {
    let order = orders.visible(id, &caller).await?;
    Ok(Json(orders.settled(order.reply(), wait).await))
}

/// Read what has happened to an order, oldest first
#[utoipa::path(get, path = "/v1/orders/{id}/history", responses((status = OK, body = inline(List<HistoryEntry>))))]
async fn get_history(
    State(orders): State<Arc<Orders>>,
    caller: Caller,
    Path(id): Path<OrderId>,
) -> Result<Json<List<HistoryEntry>>> {
    let mut items = orders.visible(id, &caller).await?.history;
    items.iter_mut().for_each(|entry| _ = entry.detail.take_if(|_| !caller.is_staff()));
    Ok(Json(List { items, next_cursor: None }))
}

/// Cancel an order
///
/// Its stock is freed and its money returned. 409 once it has been shipped.
#[utoipa::path(post, path = "/v1/orders/{id}/cancel", params(Wait), responses(
    (status = OK, description = "It is cancelled or was rejected", body = Reply),
    (status = ACCEPTED, description = "It is being cancelled; shipping may still win", body = Reply),
))]
async fn cancel_order(
    State(orders): State<Arc<Orders>>,
    (trace, caller, wait): (Trace, Caller, Wait),
    Path(id): Path<OrderId>,
) -> Result<(StatusCode, Json<Reply>)> {
    let order = orders.settled(orders.act(id, trace, &caller, Aggregate::cancel).await?, wait).await;
    match order.order.status {
        OrderStatus::Shipped | OrderStatus::Delivered => Err(Error::conflict(NotAllowed::Shipped)),
        OrderStatus::Cancelled | OrderStatus::Rejected => Ok((StatusCode::OK, Json(order))),
        _ => Ok((StatusCode::ACCEPTED, Json(order))),
    }
}

/// A checkout or cancellation whose current step has failed.
#[derive(Serialize, ToSchema)]
struct StuckSaga {
    order_id: OrderId,
    step: Step,
    failures: u32,
    last_error: Option<String>,
    /// When it is tried next. Null if it waits for staff.
    #[schema(value_type = Option<String>, format = DateTime)]
    due_at: Option<Time>,
}

/// List the sagas whose current step has failed, newest first
#[utoipa::path(get, path = "/v1/orders/sagas", params(Paging<OrderId>), responses((status = OK, body = inline(List<StuckSaga>))))]
async fn list_stuck_sagas(State(orders): State<Arc<Orders>>, paging: Paging<OrderId>) -> Result<Json<List<StuckSaga>>> {
    let found =
        orders.desk.store.list(Selection::Failing, paging.after.unwrap_or(OrderId::LAST), paging.fetch()).await?;
    let stuck = found.into_iter().filter_map(|it| {
        let Progress { step, failures, last_error, due_at, .. } = it.checkout?.progress;
        Some(StuckSaga { order_id: it.order.id, step, failures, last_error, due_at })
    });
    Ok(Json(paging.list(stuck.collect(), |saga| saga.order_id)))
}

/// Try an order's current step again now
///
/// The step gets a new deadline. 409 if the order is at rest.
#[utoipa::path(post, path = "/v1/orders/{id}/retry", params(Wait), responses((status = ACCEPTED, body = Reply)))]
async fn retry_saga(
    State(orders): State<Arc<Orders>>,
    (trace, caller, wait): (Trace, Caller, Wait),
    Path(id): Path<OrderId>,
) -> Result<(StatusCode, Json<Reply>)> {
    let order = orders.act(id, trace, &caller, Aggregate::retry).await?;
    Ok((StatusCode::ACCEPTED, Json(orders.settled(order, wait).await)))
}

/// Another customer's order is not found, so that its id gives nothing away.
fn check_visible(order: &Aggregate, caller: &Caller) -> Result<()> {
    let visible = caller.is_staff() || caller.customer() == Some(&order.order.customer_id);
    if visible { Ok(()) } else { Err(Error::not_found("order")) }
}

impl Orders {
    async fn visible(&self, id: OrderId, caller: &Caller) -> Result<Aggregate> {
        let order = self.find.submit(id).await?.ok_or_else(|| Error::not_found("order"))?;
        check_visible(&order, caller).map(|()| order)
    }

    async fn act(
        &self,
        id: OrderId,
        trace: Trace,
        caller: &Caller,
        action: fn(&mut Aggregate, Act) -> Result<(), NotAllowed>,
    ) -> Result<Reply> {
        let change = |order: &mut Aggregate| {
            check_visible(order, caller)?;
            action(order, Act { by: caller.to_string(), trace, at: now() }).map_err(Error::conflict)
        };
        let mut tx = self.desk.store.db.begin().await?;
        let order = self.desk.revise(&mut tx, &[id], change).await?.pop().ok_or_else(|| Error::not_found("order"))?;
        tx.commit().await.map(|()| order.reply())
    }

    /// Waits for the order to stop moving. It is stored already, so nothing that goes wrong here is an error.
    async fn settled(&self, mut order: Reply, Wait(wait): Wait) -> Reply {
        const POLL: Duration = Duration::from_millis(250);
        let (id, deadline) = (order.order.id, Instant::now() + wait);
        while order.is_moving() && Instant::now() < deadline {
            match self.desk.store.watchers.wait(id, POLL.min(deadline - Instant::now())).await {
                Some(changed) => order = changed,
                None if self.draining.is_cancelled() => break,
                None => order = self.find.submit(id).await.ok().flatten().map_or(order, |found| found.reply()),
            }
        }
        order
    }
}
