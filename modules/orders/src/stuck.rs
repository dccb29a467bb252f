//! The sagas that need an operator's eye.

use std::cmp::Reverse;
use std::fmt::Display;
use std::sync::Arc;

use axum::extract::State;
use banyan_orders_api::ReturnId;
use banyan_platform::http::{Caller, Json, List, Paging, Path};
use banyan_platform::saga::Progress;
use banyan_platform::{Result, Time, Trace};
use banyan_types::OrderId;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use uuid::Uuid;

use crate::order::{Aggregate, Reply};
use crate::{Orders, checkout, returns};

/// Such a step goes on asking payments, so that it ends once staff have acted there.
pub(crate) const REFUND_FAILED: &str = "the refund has failed, and staff must make it good in payments";

pub(crate) fn staff() -> OpenApiRouter<Arc<Orders>> {
    OpenApiRouter::new().routes(routes!(list_stuck_sagas)).routes(routes!(settle_order))
}

/// A checkout or a return whose current step has failed.
#[derive(Serialize, ToSchema)]
struct StuckSaga {
    order_id: OrderId,
    /// Null for a checkout.
    return_id: Option<ReturnId>,
    /// `reserve`, `charge`, `request_shipment`, `capture`, `release`, `restock` or `refund`.
    step: String,
    failures: u32,
    last_error: Option<String>,
    /// When it is tried next. Null if it waits for staff.
    #[schema(value_type = Option<String>, format = DateTime)]
    due_at: Option<Time>,
}

impl StuckSaga {
    fn new(order_id: OrderId, return_id: Option<ReturnId>, progress: Progress<impl Display>) -> Self {
        let Progress { step, failures, last_error, due_at, .. } = progress;
        Self { order_id, return_id, step: step.to_string(), failures, last_error, due_at }
    }

    /// Both kinds of id sort by age.
    fn id(&self) -> Uuid {
        self.return_id.map_or(self.order_id.0, |id| id.0)
    }
}

/// List the sagas whose current step has failed, newest first
#[utoipa::path(get, path = "/v1/orders/sagas", params(Paging<Uuid>), responses((status = OK, body = inline(List<StuckSaga>))))]
async fn list_stuck_sagas(State(orders): State<Arc<Orders>>, paging: Paging<Uuid>) -> Result<Json<List<StuckSaga>>> {
    let (before, limit) = (paging.after.unwrap_or(Uuid::max()), paging.fetch());
    let checkouts = checkout::failing(&orders.desk.store, OrderId(before), limit).await?.into_iter();
    let returns = returns::failing(orders.db(), ReturnId(before), limit).await?.into_iter();
    let mut stuck: Vec<_> = (checkouts.filter_map(|it| Some(StuckSaga::new(it.order.id, None, it.checkout?.progress))))
        .chain(
            returns
                .filter_map(|it| Some(StuckSaga::new(it.state.order_id, Some(it.state.id), it.settlement?.progress))),
        )
        .collect();
    stuck.sort_by_key(|saga| Reverse(saga.id()));
    Ok(Json(paging.list(stuck, StuckSaga::id)))
}

/// Settle an order whose payment could not be captured
///
/// It moves no money: it records that staff have collected it another way, or given it up. It may be repeated.
/// 409 unless the order's capture waits for staff.
#[utoipa::path(post, path = "/v1/orders/{id}/settle", responses((status = OK, body = Reply)))]
async fn settle_order(
    State(orders): State<Arc<Orders>>,
    (trace, caller): (Trace, Caller),
    Path(id): Path<OrderId>,
) -> Result<Json<Reply>> {
    orders.act(id, trace, &caller, Aggregate::settle).await.map(Json)
}
