//! Writing the `orders` and `order_states` tables. Every change of status is published from here.

use std::collections::HashSet;
use std::sync::Arc;

use banyan_orders_api::{
    ORDER_CANCELLED, ORDER_CANCELLING, ORDER_CONFIRMED, ORDER_DELIVERED, ORDER_PLACED, ORDER_REFUNDED, ORDER_REJECTED,
    ORDER_REQUIRES_ACTION, ORDER_RESUMED, ORDER_SHIPPED, Order, OrderStatus,
};
use banyan_platform::db::{Db, Tx, column, json};
use banyan_platform::{Result, Time};
use banyan_types::OrderId;
use uuid::Uuid;

use super::reading::read;
use super::row::{Charges, StoredEntry, StoredLine};
use super::watchers::Watchers;
use super::{Aggregate, Reply, Standing};
use crate::discounts;
use crate::years::archive;

#[derive(Clone)]
pub(crate) struct Store {
    pub db: Db,
    pub(super) watchers: Arc<Watchers>,
}

fn saga(it: &Aggregate) -> Option<String> {
    it.checkout.as_ref().map(|checkout| json(&it.cause.with(checkout)))
}

fn due_at(it: &Aggregate) -> Option<Time> {
    it.checkout.as_ref()?.progress.due_at
}

impl Store {
    pub(crate) fn new(db: Db) -> Self {
        Self { db, watchers: Arc::default() }
    }

    /// Each comes with its idempotency key.
    pub(crate) async fn insert(&self, tx: &mut Tx, new: &[(Uuid, &Aggregate)]) -> Result<()> {
        let ids = column(new, |(_, it)| it.order.id.0);
        let Some((first, last)) = ids.iter().min().zip(ids.iter().max()) else { return Ok(()) };
        sqlx::query!(
            "WITH ordered AS (
                 INSERT INTO orders (id, idempotency_key, created_at, total, currency, customer_id, email, shipping_address, lines, charges)
                 SELECT unnest($1::uuid[]), unnest($2::uuid[]), unnest($3::timestamptz[]), unnest($4::bigint[]),
                        unnest($5::text[]), unnest($6::text[]), unnest($7::text[]), unnest($8::text[]),
                        unnest($9::text[]), unnest($10::text[])),
             placed AS (INSERT INTO placements (due_at, first_id, last_id) VALUES ($14, $15, $16))
             INSERT INTO order_states (version, status, filed_under, id, due_at, saga, history)
             SELECT 1, 'pending', 'confirmed', unnest($1::uuid[]), unnest($11::timestamptz[]), unnest($12::text[]),
                    unnest($13::text[])",
            &ids,
            &column(new, |(key, _)| *key),
            &column(new, |(_, it)| it.order.created_at),
            &column(new, |(_, it)| it.order.total.amount()),
            &column(new, |(_, it)| it.order.total.currency()) as _,
            &column(new, |(_, it)| &it.order.customer_id) as _,
            &column(new, |(_, it)| it.order.email.as_deref()) as _,
            &column(new, |(_, it)| json(&it.order.shipping_address.compact())),
            &column(new, |(_, it)| json(&column(&*it.order.lines, StoredLine::of))),
            &column(new, |(_, it)| Charges::of(&it.order).as_ref().map(json)) as _,
            &column(new, |(_, it)| due_at(it)) as _,
            &column(new, |(_, it)| saga(it)) as _,
            &column(new, |(_, it)| json(&StoredEntry::of(&it.history))),
            new.iter().filter_map(|(_, it)| due_at(it)).max(),
            first,
            last,
        )
        .execute(tx.conn())
        .await?;
        new.iter().for_each(|(_, it)| tx.publish_change(it.cause, ORDER_PLACED, None, &it.order));
        Ok(())
    }

    /// Saves each order whose stored version is still the one that was read, and says which those were.
    /// One that has fallen through gives back its use of a discount code.
    pub(crate) async fn update(&self, tx: &mut Tx, orders: &[Aggregate]) -> Result<Vec<bool>> {
        if orders.is_empty() {
            return Ok(Vec::new());
        }
        let mut rows: Vec<_> = (0_i32..).zip(orders).collect();
        rows.sort_by_key(|(_, it)| it.order.id);
        let saved = sqlx::query_scalar!(
            r#"WITH saved AS (
                   UPDATE order_states SET (version, refunded, due_at, status, reason, saga, history)
                       = (new.next_version, new.refunded, new.due_at, new.status, new.reason, new.saga, new.history),
                       is_tracked = new.saga IS NOT NULL,
                       filed_under = CASE new.status WHEN 'pending' THEN 'confirmed' ELSE new.status END
                   FROM (SELECT unnest($1::int[]), unnest($2::uuid[]), unnest($3::bigint[]), unnest($4::bigint[]),
                                unnest($5::timestamptz[]), unnest($6::text[]), unnest($7::text[]),
                                unnest($8::text[]), unnest($9::text[]), unnest($10::bigint[]))
                       AS new (index, id, version, refunded, due_at, status, reason, saga, history, next_version)
                   WHERE order_states.id = new.id AND order_states.version = new.version
                   RETURNING new.index)
               SELECT ARRAY(TABLE saved) AS "indexes!""#,
            &column(&rows, |(index, _)| *index),
            &column(&rows, |(_, it)| it.order.id.0),
            &column(&rows, |(_, it)| it.order.version),
            &column(&rows, |(_, it)| it.order.refunded.amount()),
            &column(&rows, |(_, it)| due_at(it)) as _,
            &column(&rows, |(_, it)| it.order.status) as _,
            &column(&rows, |(_, it)| it.order.reason) as _,
            &column(&rows, |(_, it)| saga(it)) as _,
            &column(&rows, |(_, it)| json(&StoredEntry::of(&it.history))),
            &column(&rows, |(_, it)| it.next_version()),
        );
        let saved: HashSet<_> = saved.fetch_one(tx.conn()).await?.into_iter().collect();

        rows.retain(|(index, it)| saved.contains(index) && Standing::of(&it.order) != it.stored);
        let fallen =
            rows.iter().filter(|(_, it)| matches!(it.order.status, OrderStatus::Rejected | OrderStatus::Cancelled));
        let codes = fallen.filter_map(|(_, it)| it.order.discount_code.as_ref()).collect();
        discounts::give_back(tx, codes).await?;
        let (replies, watchers) = (column(&rows, |(_, it)| announce(tx, it)), Arc::clone(&self.watchers));
        tx.after_commit(move || watchers.tell(replies));
        Ok((0..).take(orders.len()).map(|index| saved.contains(&index)).collect())
    }

    /// Reads after locking, in a statement of its own, which then sees an erasure that it had to wait for.
    pub(crate) async fn lock(&self, tx: &mut Tx, ids: &[OrderId]) -> Result<Vec<Aggregate>> {
        let locked = hold(tx, ids).await?;
        read(tx.conn(), &locked).await
    }
}

/// Locks the orders, oldest first, and makes those that are archived live. Returns those that exist.
pub(super) async fn hold(tx: &mut Tx, ids: &[OrderId]) -> Result<Vec<OrderId>> {
    let locked = lock_live(tx, ids).await?;
    if ids.iter().all(|id| locked.binary_search(id).is_ok()) {
        return Ok(locked);
    }
    archive::bring_back(tx, ids).await?;
    lock_live(tx, ids).await
}

async fn lock_live(tx: &mut Tx, ids: &[OrderId]) -> Result<Vec<OrderId>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let locked =
        sqlx::query_scalar!("SELECT id FROM order_states WHERE id = ANY($1) ORDER BY id FOR NO KEY UPDATE", ids as _);
    Ok(locked.fetch_all(tx.conn()).await?)
}

/// Publishes how an order now stands, and returns it as it will be once saved.
fn announce(tx: &mut Tx, it: &Aggregate) -> Reply {
    let Standing { status, reason, refunded } = it.stored;
    let event = match it.order.status {
        same if same == status => ORDER_REFUNDED,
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
    reply.order.version = it.next_version();
    let mut before = Order { status, reason, refunded, ..it.order.clone() };
    if it.has_skipped_confirmation() {
        let confirmed = Order { status: OrderStatus::Confirmed, version: before.version + 1, ..before.clone() };
        tx.publish_change(it.cause, ORDER_CONFIRMED, Some(&before), &confirmed);
        before = confirmed;
    }
    tx.publish_change(it.cause, event, Some(&before), &reply.order);
    reply
}
