//! The `orders` and `order_states` tables. Every change of status is published from here.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use banyan_orders_api::{
    Line, ORDER_CANCELLED, ORDER_CANCELLING, ORDER_CONFIRMED, ORDER_DELIVERED, ORDER_PLACED, ORDER_REJECTED,
    ORDER_REQUIRES_ACTION, ORDER_RESUMED, ORDER_SHIPPED, Order, OrderNumber, OrderStatus, Reason,
};
use banyan_platform::db::{Db, Tx, column, json};
use banyan_platform::{Result, Time, Trace, Traced};
use banyan_types::{Address, Currency, CustomerId, Money, OrderId};
use sqlx::types::Json;

use crate::checkout::Checkout;
use crate::history::HistoryEntry;
use crate::order::{Aggregate, Reply};
use crate::watchers::Watchers;

/// The statuses in which a checkout runs.
const MOVING: [OrderStatus; 3] = [OrderStatus::Pending, OrderStatus::RequiresAction, OrderStatus::Cancelling];

#[derive(Clone)]
pub(crate) struct Store {
    pub db: Db,
    pub watchers: Arc<Watchers>,
}

/// Which orders to list.
pub(crate) enum Selection {
    All,
    Status(OrderStatus),
    Customer(CustomerId, Option<OrderStatus>),
    /// Those whose checkout has failed at its current step.
    Failing,
}

struct Row {
    id: OrderId,
    created_at: Time,
    total: i64,
    currency: Currency,
    customer_id: CustomerId,
    shipping_address: Json<Arc<Address>>,
    lines: Json<Arc<[Line]>>,
    version: i64,
    due_at: Option<Time>,
    status: OrderStatus,
    reason: Option<Reason>,
    saga: Option<Json<Traced<Checkout>>>,
    history: Json<Vec<HistoryEntry>>,
}

/// Runs a query that selects all of both tables, and gives its aggregates.
macro_rules! aggregates {
    ($db:expr, $($query:tt)+) => {
        sqlx::query_as!(Row, $($query)+).fetch_all($db).await?.into_iter().map(Row::into_aggregate).collect::<Result<Vec<_>>>()
    };
}

impl Row {
    fn into_aggregate(self) -> Result<Aggregate> {
        let Self { id, created_at, customer_id, version, status, reason, due_at, .. } = self;
        let (total, lines, shipping_address) =
            (Money::new(self.total, self.currency)?, self.lines.0, self.shipping_address.0);
        let zero = Money::zero(self.currency);
        let order = Order {
            id,
            email: None,
            subtotal: total,
            discount: zero,
            shipping: zero,
            tax: zero,
            tax_included: false,
            refunded: zero,
            discount_code: None,
            shipping_method: None,
            number: OrderNumber::of(id),
            status,
            reason,
            customer_id,
            total,
            lines,
            shipping_address,
            created_at,
            version,
        };
        let (cause, mut checkout) =
            self.saga.map_or_else(|| (Trace::start(), None), |Json(it)| (it.trace, Some(it.item)));
        checkout.iter_mut().for_each(|checkout| checkout.progress.due_at = due_at);
        Ok(Aggregate { order, checkout, history: self.history.0, cause, stored: (status, reason) })
    }
}

fn saga(it: &Aggregate) -> Option<String> {
    it.checkout.as_ref().map(|checkout| json(&it.cause.with(checkout)))
}

fn due_at(it: &Aggregate) -> Option<Time> {
    it.checkout.as_ref()?.progress.due_at
}

impl Store {
    pub(crate) async fn insert(&self, tx: &mut Tx, new: &[&Aggregate]) -> Result<()> {
        sqlx::query!(
            "WITH ordered AS (
                 INSERT INTO orders (id, created_at, total, currency, customer_id, shipping_address, lines)
                 SELECT * FROM unnest($1::uuid[], $2::timestamptz[], $3::bigint[], $4::text[], $5::text[],
                                      $6::text[]::json[], $7::text[]::json[]))
             INSERT INTO order_states (version, status, id, due_at, saga, history)
             SELECT 1, 'pending', * FROM unnest($1::uuid[], $8::timestamptz[], $9::text[]::json[], $10::text[]::json[])",
            &column(new, |it| it.order.id.0),
            &column(new, |it| it.order.created_at),
            &column(new, |it| it.order.total.amount()),
            &column(new, |it| it.order.total.currency()) as _,
            &column(new, |it| &it.order.customer_id) as _,
            &column(new, |it| json(&it.order.shipping_address)),
            &column(new, |it| json(&it.order.lines)),
            &column(new, |it| due_at(it)) as _,
            &column(new, |it| saga(it)) as _,
            &column(new, |it| json(&it.history)),
        )
        .execute(tx.conn())
        .await?;
        new.iter().for_each(|it| tx.publish_change(it.cause, ORDER_PLACED, None, &it.order));
        Ok(())
    }

    /// Saves each order whose stored version is still the one that was read, and says which those were.
    pub(crate) async fn update(&self, tx: &mut Tx, orders: &[Aggregate]) -> Result<Vec<bool>> {
        if orders.is_empty() {
            return Ok(Vec::new());
        }
        let mut rows: Vec<_> = (0_i32..).zip(orders).collect();
        rows.sort_by_key(|(_, it)| it.order.id);
        let saved = sqlx::query_scalar!(
            r#"UPDATE order_states SET (version, due_at, status, reason, saga, history)
                   = (new.version + 1, new.due_at, new.status, new.reason, new.saga::json, new.history::json)
               FROM unnest($1::int[], $2::uuid[], $3::bigint[], $4::timestamptz[], $5::text[], $6::text[], $7::text[], $8::text[])
                   AS new (index, id, version, due_at, status, reason, saga, history)
               WHERE order_states.id = new.id AND order_states.version = new.version
               RETURNING new.index AS "index!""#,
            &column(&rows, |(index, _)| *index),
            &column(&rows, |(_, it)| it.order.id.0),
            &column(&rows, |(_, it)| it.order.version),
            &column(&rows, |(_, it)| due_at(it)) as _,
            &column(&rows, |(_, it)| it.order.status) as _,
            &column(&rows, |(_, it)| it.order.reason) as _,
            &column(&rows, |(_, it)| saga(it)) as _,
            &column(&rows, |(_, it)| json(&it.history)),
        );
        let saved: HashSet<_> = saved.fetch_all(tx.conn()).await?.into_iter().collect();

        rows.retain(|(index, it)| saved.contains(index) && it.order.status != it.stored.0);
        let (replies, watchers) = (column(&rows, |(_, it)| announce(tx, it)), Arc::clone(&self.watchers));
        tx.after_commit(move || watchers.tell(replies));
        Ok((0..).take(orders.len()).map(|index| saved.contains(&index)).collect())
    }

    /// In the order of their ids.
    pub(crate) async fn lock(&self, tx: &mut Tx, ids: &[OrderId]) -> Result<Vec<Aggregate>> {
        aggregates!(
            tx.conn(),
            "SELECT * FROM order_states JOIN orders USING (id) WHERE order_states.id = ANY($1)
             ORDER BY order_states.id FOR NO KEY UPDATE OF order_states",
            ids as _
        )
    }

    pub(crate) async fn find(&self, ids: &[OrderId]) -> Result<Vec<Option<Aggregate>>> {
        let found = aggregates!(
            &self.db,
            "SELECT * FROM orders JOIN order_states USING (id) WHERE orders.id = ANY($1)",
            ids as _
        )?;
        let found: HashMap<_, _> = found.iter().map(|it| (it.order.id, it)).collect();
        Ok(column(ids, |id| found.get(id).copied().cloned()))
    }

    pub(crate) async fn claim(&self, now: Time, until: Time, limit: i64) -> Result<Vec<Aggregate>> {
        let claimed = sqlx::query_scalar!(
            "UPDATE order_states SET due_at = $2
             WHERE id IN (SELECT id FROM order_states WHERE status = ANY($4) AND due_at <= $1
                          ORDER BY due_at LIMIT $3 FOR NO KEY UPDATE SKIP LOCKED)
             RETURNING id",
            now,
            until,
            limit,
            &MOVING as _
        );
        let ids = claimed.fetch_all(&self.db).await?;
        Ok(if ids.is_empty() { Vec::new() } else { self.find(&ids).await?.into_iter().flatten().collect() })
    }

    pub(crate) async fn oldest(&self, after: OrderId, limit: i64) -> Result<Vec<Aggregate>> {
        aggregates!(
            &self.db,
            "SELECT * FROM orders JOIN order_states USING (id) WHERE orders.id > $1 ORDER BY orders.id LIMIT $2",
            after.0,
            limit
        )
    }

    /// Newest first.
    pub(crate) async fn list(&self, selection: Selection, before: OrderId, limit: i64) -> Result<Vec<Aggregate>> {
        match selection {
            Selection::All => aggregates!(
                &self.db,
                "SELECT * FROM orders JOIN order_states USING (id) WHERE orders.id < $1 ORDER BY orders.id DESC LIMIT $2",
                before.0,
                limit
            ),
            // The row comparisons can only be served by the index that fits them, whatever the statistics say.
            Selection::Status(status) => aggregates!(
                &self.db,
                "SELECT * FROM order_states JOIN orders USING (id) WHERE status >= $3 AND (status, order_states.id) < ($3, $1)
                 ORDER BY status DESC, order_states.id DESC LIMIT $2",
                before.0,
                limit,
                status as _
            ),
            Selection::Customer(customer, status) => aggregates!(
                &self.db,
                "SELECT * FROM orders JOIN order_states USING (id)
                 WHERE customer_id >= $3 AND (customer_id, orders.id) < ($3, $1) AND coalesce(status = $4, true)
                 ORDER BY customer_id DESC, orders.id DESC LIMIT $2",
                before.0,
                limit,
                customer as _,
                status as _
            ),
            Selection::Failing => aggregates!(
                &self.db,
                "WITH moving AS MATERIALIZED (SELECT id, saga FROM order_states WHERE status = ANY($3)),
                      failing AS (SELECT id FROM moving
                                  WHERE id < $1 AND (saga #>> '{item,progress,failures}')::int > 0 ORDER BY id DESC LIMIT $2)
                 SELECT * FROM orders JOIN order_states USING (id) WHERE orders.id IN (TABLE failing) ORDER BY orders.id DESC",
                before.0,
                limit,
                &MOVING as _
            ),
        }
    }
}

/// Publishes an order's new status, and returns the order as it will stand.
fn announce(tx: &mut Tx, it: &Aggregate) -> Reply {
    let event = match it.order.status {
        OrderStatus::Pending => ORDER_RESUMED,
        OrderStatus::RequiresAction => ORDER_REQUIRES_ACTION,
        OrderStatus::Confirmed => ORDER_CONFIRMED,
        OrderStatus::Rejected => ORDER_REJECTED,
        OrderStatus::Cancelling => ORDER_CANCELLING,
        OrderStatus::Cancelled => ORDER_CANCELLED,
        OrderStatus::Shipped => ORDER_SHIPPED,
        OrderStatus::Delivered => ORDER_DELIVERED,
    };
    let mut reply = it.reply();
    reply.order.version += 1;
    let before = Order { status: it.stored.0, reason: it.stored.1, ..it.order.clone() };
    tx.publish_change(it.cause, event, Some(&before), &reply.order);
    reply
}
