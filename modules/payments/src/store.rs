//! The `payments` table.

use std::collections::HashMap;

use banyan_payments_api::{Payment, PaymentStatus};
use banyan_platform::db::{Db, Tx, column};
use banyan_platform::{Result, Time};
use banyan_types::{Currency, Money, OrderId, PaymentToken};

use crate::intent::Intent;

struct Row {
    order_id: OrderId,
    version: i64,
    created_at: Time,
    amount: i64,
    captured: i64,
    refunded: i64,
    refund_requested: bool,
    currency: Currency,
    status: PaymentStatus,
    token: Option<PaymentToken>,
    reference: Option<String>,
    action: Option<String>,
}

impl Row {
    fn into_intent(self) -> Result<Intent> {
        let Self { order_id, version, created_at, status, token, reference, action, refund_requested, .. } = self;
        let [amount, captured, refunded] =
            [self.amount, self.captured, self.refunded].map(|n| Money::new(n, self.currency));
        let (amount, captured, refunded) = (amount?, captured?, refunded?);
        let payment = Payment { id: order_id, order_id, status, amount, captured, refunded, created_at, version };
        Ok(Intent { payment, token, reference, action, refund_requested })
    }
}

/// Returns the intents whose orders had none yet. Of two for one order, the first is stored.
pub(crate) async fn create(db: &Db, mut intents: Vec<&Intent>) -> Result<HashMap<OrderId, Intent>> {
    intents.sort_by_key(|intent| intent.payment.id);
    intents.dedup_by_key(|intent| intent.payment.id);
    let created = sqlx::query_scalar!(
        "INSERT INTO payments (version, order_id, created_at, amount, currency, status, token, refund_requested)
         SELECT 1, * FROM unnest($1::uuid[], $2::timestamptz[], $3::bigint[], $4::text[], $5::text[], $6::text[], $7::bool[])
         ON CONFLICT DO NOTHING RETURNING order_id",
        &column(&intents, |intent| intent.payment.id.0),
        &column(&intents, |intent| intent.payment.created_at),
        &column(&intents, |intent| intent.payment.amount.amount()),
        &column(&intents, |intent| intent.payment.amount.currency()) as _,
        &column(&intents, |intent| intent.payment.status) as _,
        &column(&intents, |intent| intent.token.as_ref().map(PaymentToken::expose)) as _,
        &column(&intents, |intent| intent.refund_requested),
    );
    let stored = |id| Some((id, intents[intents.binary_search_by_key(&id, |intent| intent.payment.id).ok()?].clone()));
    Ok(created.fetch_all(db).await?.into_iter().filter_map(stored).collect())
}

pub(crate) async fn lock(tx: &mut Tx, orders: &[OrderId]) -> Result<HashMap<OrderId, Intent>> {
    let rows = sqlx::query_as!(
        Row,
        "SELECT * FROM payments WHERE order_id = ANY($1) ORDER BY order_id FOR UPDATE",
        orders as _
    );
    rows.fetch_all(tx.conn()).await?.into_iter().map(|row| Ok((row.order_id, row.into_intent()?))).collect()
}

pub(crate) async fn save(tx: &mut Tx, intents: &[&Intent]) -> Result<()> {
    sqlx::query!(
        "UPDATE payments SET (version, captured, refunded, refund_requested, status, token, reference, action)
             = (new.version, new.captured, new.refunded, new.refund_requested, new.status, new.token, new.reference, new.action)
         FROM unnest($1::uuid[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bool[], $6::text[], $7::text[], $8::text[], $9::text[])
             AS new (order_id, version, captured, refunded, refund_requested, status, token, reference, action)
         WHERE payments.order_id = new.order_id",
        &column(intents, |intent| intent.payment.id.0),
        &column(intents, |intent| intent.payment.version),
        &column(intents, |intent| intent.payment.captured.amount()),
        &column(intents, |intent| intent.payment.refunded.amount()),
        &column(intents, |intent| intent.refund_requested),
        &column(intents, |intent| intent.payment.status) as _,
        &column(intents, |intent| intent.token.as_ref().map(PaymentToken::expose)) as _,
        &column(intents, |intent| intent.reference.as_ref()) as _,
        &column(intents, |intent| intent.action.as_ref()) as _,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

pub(crate) async fn find(db: &Db, orders: &[OrderId]) -> Result<Vec<Payment>> {
    payments(sqlx::query_as!(Row, "SELECT * FROM payments WHERE order_id = ANY($1)", orders as _).fetch_all(db).await?)
}

/// Newest first.
pub(crate) async fn list(db: &Db, before: OrderId, limit: i64) -> Result<Vec<Payment>> {
    let rows = sqlx::query_as!(
        Row,
        "SELECT * FROM payments WHERE order_id < $1 ORDER BY order_id DESC LIMIT $2",
        before.0,
        limit
    );
    payments(rows.fetch_all(db).await?)
}

fn payments(rows: Vec<Row>) -> Result<Vec<Payment>> {
    rows.into_iter().map(|row| Ok(row.into_intent()?.payment)).collect()
}
