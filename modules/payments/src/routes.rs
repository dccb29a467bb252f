use std::cmp::Reverse;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use banyan_payments_api::{NotRefunded, Payment};
use banyan_platform::db::Db;
use banyan_platform::http::{Caller, IdempotencyKey, Json, List, Paging, Path, Query, RawBody};
use banyan_platform::{Error, Result, Time, Trace, now};
use banyan_types::{Money, OrderId};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use uuid::Uuid;

use crate::cashier::Cashier;
use crate::intent::{Intent, Revision};
use crate::refunds::{Origin, Refund, RefundStatus};
use crate::store;
use crate::stripe_news::News;

pub(crate) fn staff() -> OpenApiRouter<Cashier> {
    OpenApiRouter::new()
        .routes(routes!(list_payments))
        .routes(routes!(get_payment))
        .routes(routes!(list_refunds, refund_payment))
}

pub(crate) fn webhooks() -> OpenApiRouter<Option<Arc<News>>> {
    OpenApiRouter::new().routes(routes!(stripe_webhook))
}

#[derive(Deserialize, IntoParams)]
struct Filter {
    order_id: Option<OrderId>,
}

/// List payments, newest first
#[utoipa::path(get, path = "/v1/payments", params(Filter, Paging<OrderId>),
    responses((status = OK, body = inline(List<Payment>))))]
async fn list_payments(
    State(Cashier { db, .. }): State<Cashier>,
    Query(filter): Query<Filter>,
    paging: Paging<OrderId>,
) -> Result<Json<List<Payment>>> {
    let payments = match filter.order_id {
        Some(order) => store::find(&db, &[order]).await?.into_iter().map(|intent| intent.payment).collect(),
        None => store::list(&db, paging.after.unwrap_or(OrderId::LAST), paging.fetch()).await?,
    };
    Ok(Json(paging.list(payments, |payment| payment.id)))
}

/// Read a payment
#[utoipa::path(get, path = "/v1/payments/{id}", responses((status = OK, body = Payment)))]
async fn get_payment(State(cashier): State<Cashier>, Path(id): Path<OrderId>) -> Result<Json<Payment>> {
    Ok(Json(find(&cashier.db, id).await?.payment))
}

async fn find(db: &Db, id: OrderId) -> Result<Intent> {
    store::find(db, &[id]).await?.pop().ok_or_else(|| Error::not_found("payment"))
}

type RefundKey = (Time, Uuid);

/// List a payment's refunds, newest first
#[utoipa::path(get, path = "/v1/payments/{id}/refunds", params(Paging<RefundKey>),
    responses((status = OK, body = inline(List<Refund>))))]
async fn list_refunds(
    State(cashier): State<Cashier>,
    Path(id): Path<OrderId>,
    paging: Paging<RefundKey>,
) -> Result<Json<List<Refund>>> {
    let key = |refund: &Refund| (refund.created_at, refund.id);
    let mut refunds = find(&cashier.db, id).await?.refunds.0;
    refunds.retain(|refund| paging.after.is_none_or(|last| key(refund) < last));
    refunds.sort_by_key(|refund| Reverse(key(refund)));
    Ok(Json(paging.list(refunds, key)))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewRefund {
    amount: Money,
    /// The money has gone back by other means: only record it.
    #[serde(default)]
    offline: bool,
}

/// Give money back, and leave the order as it is
#[utoipa::path(post, path = "/v1/payments/{id}/refunds", params(IdempotencyKey), responses(
    (status = CREATED, description = "It has succeeded or failed", body = Refund),
    (status = ACCEPTED, description = "It is pending, and will be seen through", body = Refund)))]
async fn refund_payment(
    State(cashier): State<Cashier>,
    (trace, by): (Trace, Caller),
    Path(id): Path<OrderId>,
    key: IdempotencyKey,
    Json(asked): Json<NewRefund>,
) -> Result<(StatusCode, Json<Refund>)> {
    if asked.amount.is_zero() {
        return Err(Error::invalid("amount.amount", "must be more than zero"));
    }
    let origin = if asked.offline { Origin::Offline } else { Origin::Staff };
    let wanted = Refund { by: Some(by.to_string()), ..Refund::new(key.0, asked.amount, origin, now()) };
    let stored = cashier.record(trace, id, Revision::Refund(wanted.clone())).await?;
    // It is stored, so it is made even if the gateway cannot be reached now.
    let intent = cashier.see_through(trace, stored.clone()).await.unwrap_or(stored);
    let (captured, left) = (intent.payment.captured, intent.refunds.left_of(intent.payment.captured));
    match intent.admits(&wanted) {
        Ok(Some(made)) if made.status == RefundStatus::Pending => Ok((StatusCode::ACCEPTED, Json(made.clone()))),
        Ok(Some(made)) => Ok((StatusCode::CREATED, Json(made.clone()))),
        Err(NotRefunded::KeyReused) => Err(IdempotencyKey::reused()),
        Err(NotRefunded::WrongCurrency) => {
            Err(Error::invalid("amount.currency", format!("must be {}", captured.currency())))
        }
        Ok(None) | Err(NotRefunded::ExceedsCaptured) => {
            let left = Money::new(left.max(0), captured.currency())?;
            Err(Error::conflict(format!("only {left} of {captured} is left to refund")).in_field("amount"))
        }
    }
}

/// Take an event from Stripe
#[utoipa::path(post, path = "/v1/payments/webhooks/stripe", params(("Stripe-Signature" = String, Header)),
    request_body = Object, responses((status = NO_CONTENT, description = "Its payment is up to date, or is not ours")))]
async fn stripe_webhook(
    State(news): State<Option<Arc<News>>>,
    trace: Trace,
    headers: HeaderMap,
    RawBody(body): RawBody,
) -> Result<StatusCode> {
    let news = news.ok_or_else(|| Error::not_found("webhook: payments.gateway is not `stripe`"))?;
    let signature = headers.get("stripe-signature").and_then(|value| value.to_str().ok());
    news.receive(trace, signature.unwrap_or_default(), &body).await.map(|()| StatusCode::NO_CONTENT)
}
