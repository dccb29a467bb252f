//! Finding orders. The narrowest filter walks its index, and the others are tried on what that finds.

mod indexes;
pub(crate) mod skus;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use banyan_orders_api::{Email, Order, OrderNumber, OrderStatus, first_id_at};
use banyan_platform::http::{Caller, Json, List, Paging, Query};
use banyan_platform::{Error, Result, Time};
use banyan_types::{CustomerId, OrderId, Sku};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::indexes::Index;
use crate::Orders;
use crate::order::{Reply, Store};

/// How many orders one page may read, when its filters have few in common.
const MOST_READ: usize = 50_000;

pub(crate) fn customers() -> OpenApiRouter<Arc<Orders>> {
    OpenApiRouter::new().routes(routes!(list_orders))
}

#[derive(Deserialize, IntoParams)]
struct Search {
    status: Option<OrderStatus>,
    /// For staff. A customer always sees their own.
    customer_id: Option<CustomerId>,
    /// Case does not matter.
    email: Option<Email>,
    sku: Option<Sku>,
    number: Option<OrderNumber>,
    /// Placed at this time or later.
    #[param(value_type = Option<String>, format = DateTime)]
    from: Option<Time>,
    /// Placed before this time.
    #[param(value_type = Option<String>, format = DateTime)]
    to: Option<Time>,
}

/// The ids from one up to, but not including, another.
#[derive(Clone, Copy)]
struct Ids {
    from: OrderId,
    before: OrderId,
}

/// List or search orders, newest first
///
/// An order must match every filter that is given.
#[utoipa::path(get, path = "/v1/orders", params(Search, Paging<OrderId>), responses((status = OK, body = inline(List<Reply>))))]
async fn list_orders(
    State(orders): State<Arc<Orders>>,
    caller: Caller,
    Query(mut search): Query<Search>,
    paging: Paging<OrderId>,
) -> Result<Json<List<Reply>>> {
    search.customer_id = caller.customer().cloned().or(search.customer_id);
    let (found, is_cut) = search.run(&orders.desk.store, paging.after.unwrap_or(OrderId::LAST), paging.fetch()).await?;
    Ok(Json(paging.cut_list(found, is_cut, |reply| reply.order.id)))
}

impl Search {
    /// Also says whether it has stopped early, because the orders are very large.
    async fn run(&self, store: &Store, before: OrderId, wanted: i64) -> Result<(Vec<Reply>, bool)> {
        let (mut range, mut found, mut read, mut limit) = (self.range(before), Vec::new(), 0, wanted);
        while i64::try_from(found.len()).is_ok_and(|count| count < wanted) {
            if read >= MOST_READ {
                return Err(Error::invalid(
                    "from",
                    format!("{MOST_READ} orders did not fill a page; search a shorter time"),
                ));
            }
            let ids = self.index().newest(&store.db, range, limit).await?;
            let candidates = store.page(&ids).await?;
            let Some(oldest) = candidates.last() else { break };
            found.extend(candidates.iter().filter(|it| self.matches(&it.order)).map(|it| it.reply()));
            if candidates.len() < ids.len() && !found.is_empty() {
                return Ok((found, true));
            }
            (range.before, read, limit) = (oldest.order.id, read + candidates.len(), (limit * 2).min(500));
        }
        Ok((found, false))
    }

    fn range(&self, before: OrderId) -> Ids {
        let second = self.number.map(OrderNumber::second);
        let ends = self.to.into_iter().chain(second.map(|start| start + Duration::from_secs(1)));
        Ids {
            from: self.from.max(second).map_or(OrderId::FIRST, first_id_at),
            before: ends.map(first_id_at).fold(before, Ord::min),
        }
    }

    fn index(&self) -> Index<'_> {
        use OrderStatus::{Cancelling, Pending, RequiresAction};
        match self {
            Self { number: Some(number), .. } => Index::Number(*number),
            Self { customer_id: Some(customer), .. } => Index::Customer(customer),
            Self { email: Some(email), .. } => Index::Email(email),
            // Few orders are on the move at any time.
            Self { status: Some(status @ (Pending | RequiresAction | Cancelling)), .. } => Index::Status(*status),
            Self { sku: Some(sku), .. } => Index::Sku(sku),
            Self { status: Some(status), .. } => Index::Status(*status),
            _ => Index::Id,
        }
    }

    fn matches(&self, order: &Order) -> bool {
        let has_email = |wanted: &Email| order.email.as_ref().is_some_and(|email| email.eq_ignore_ascii_case(wanted));
        self.status.is_none_or(|status| status == order.status)
            && self.number.is_none_or(|number| number == order.number)
            && self.customer_id.as_ref().is_none_or(|customer| *customer == order.customer_id)
            && self.email.as_ref().is_none_or(has_email)
            && self.sku.as_ref().is_none_or(|sku| order.lines.iter().any(|line| line.sku == *sku))
    }
}
