//! Events that a subscription has set aside. A key is blocked while it has any; they are released
//! once none of them has an error.

use std::collections::{HashMap, HashSet};

use serde::Serialize;
use sqlx::types::Json;
use utoipa::ToSchema;
use uuid::Uuid;

use super::Envelope;
use crate::db::{Db, Tx, column, json};
use crate::{Result, Time};

const KEY_BYTES: usize = 2_000;

/// The events of a delivery that were not handled, by id: each with its error, or with none if it
/// only waits behind another.
pub(super) type Held = HashMap<Uuid, Option<String>>;

/// An event that its subscription could not handle, or that waits behind one.
#[derive(Serialize, ToSchema)]
pub(super) struct ParkedEvent {
    pub id: i64,
    subscription: String,
    /// Null if it only waits behind an earlier event with the same subject.
    error: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    parked_at: Time,
    #[schema(value_type = Envelope)]
    event: Json<Envelope>,
}

/// As much of the subject as Postgres can index. Subjects that share it only wait for each other.
pub(super) fn key_of(event: &Envelope) -> &str {
    let text = event.subject.split('\0').next().unwrap_or_default();
    &text[..text.floor_char_boundary(KEY_BYTES)]
}

pub(super) async fn blocked_keys(tx: &mut Tx, subscription: &str, events: &[Envelope]) -> Result<HashSet<String>> {
    // The first test is made once, and spares a probe for each event while nothing is parked.
    let keys = sqlx::query_scalar!(
        r#"SELECT subject AS "key!" FROM unnest($2::text[]) AS subject
           WHERE EXISTS (SELECT FROM parked_events WHERE subscription = $1)
             AND EXISTS (SELECT FROM parked_events WHERE subscription = $1 AND key = subject)"#,
        subscription,
        &column(events, key_of) as _,
    );
    Ok(keys.fetch_all(tx.conn()).await?.into_iter().collect())
}

pub(super) async fn park(tx: &mut Tx, subscription: &str, events: &[&Envelope], error: Option<&str>) -> Result<()> {
    sqlx::query!(
        "INSERT INTO parked_events (subscription, key, event, error, position)
         SELECT $1, unnest($2::text[]), unnest($3::text[])::json, $4, unnest($5::text[])::bigint",
        subscription,
        &column(events, |event| key_of(event)) as _,
        &column(events, json),
        error,
        &column(events, |event| &event.position) as _,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// The oldest events that are free to be tried, with their rows' ids.
pub(super) async fn released(tx: &mut Tx, subscription: &str) -> Result<(Vec<i64>, Vec<Envelope>)> {
    let rows = sqlx::query!(
        r#"SELECT id, event AS "event: Json<Envelope>" FROM parked_events AS parked
           WHERE subscription = $1 AND NOT EXISTS (
               SELECT FROM parked_events WHERE subscription = $1 AND key = parked.key AND error IS NOT NULL)
           ORDER BY id LIMIT 500"#,
        subscription
    );
    Ok(rows.fetch_all(tx.conn()).await?.into_iter().map(|row| (row.id, row.event.0)).unzip())
}

/// Removes the released events that were handled, and blocks again those that failed.
pub(super) async fn settle(tx: &mut Tx, rows: &[i64], events: &[Envelope], held: &Held) -> Result<()> {
    sqlx::query!(
        "WITH tried (id, held, error) AS (SELECT unnest($1::bigint[]), unnest($2::bool[]), unnest($3::text[])),
              handled AS (DELETE FROM parked_events WHERE id IN (SELECT id FROM tried WHERE NOT held))
         UPDATE parked_events SET error = tried.error FROM tried WHERE parked_events.id = tried.id AND held",
        rows,
        &column(events, |event| held.contains_key(&event.id)),
        &column(events, |event| held.get(&event.id)?.as_deref()) as _,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// Counts no further than `most`.
pub(super) async fn count(db: &Db, subscription: &str, most: i64) -> Result<i64> {
    let count = sqlx::query_scalar!(
        r#"SELECT count(*) AS "count!" FROM (SELECT FROM parked_events WHERE subscription = $1 LIMIT $2) AS parked"#,
        subscription,
        most
    );
    Ok(count.fetch_one(db).await?)
}

pub(super) async fn list(db: &Db, after: i64, limit: i64) -> Result<Vec<ParkedEvent>> {
    let parked = sqlx::query_as!(
        ParkedEvent,
        r#"SELECT id, subscription, error, parked_at, event AS "event: _" FROM parked_events
           WHERE id > $1 ORDER BY id LIMIT $2"#,
        after,
        limit
    );
    Ok(parked.fetch_all(db).await?)
}

pub(super) async fn subscription_of(db: &Db, id: i64) -> Result<Option<String>> {
    Ok(sqlx::query_scalar!("SELECT subscription FROM parked_events WHERE id = $1", id).fetch_optional(db).await?)
}

/// Releases the event's whole key, since its events are only ever handled in order.
pub(super) async fn replay(tx: &mut Tx, id: i64) -> Result<()> {
    sqlx::query!(
        "UPDATE parked_events SET error = NULL
         WHERE error IS NOT NULL AND (subscription, key) = (SELECT subscription, key FROM parked_events WHERE id = $1)",
        id
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

pub(super) async fn discard(tx: &mut Tx, id: i64) -> Result<()> {
    sqlx::query!("DELETE FROM parked_events WHERE id = $1", id).execute(tx.conn()).await?;
    Ok(())
}

/// Drops what a subscription has parked about these subjects from before a position in its log, as
/// erasing personal data demands.
pub async fn discard_parked(tx: &mut Tx, subscription: &str, subjects: &[String], before: i64) -> Result<()> {
    sqlx::query!(
        "DELETE FROM parked_events WHERE subscription = $1 AND key = ANY($2) AND position < $3",
        subscription,
        subjects,
        before
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

pub(super) async fn discard_all(tx: &mut Tx, subscription: &str) -> Result<()> {
    sqlx::query!("DELETE FROM parked_events WHERE subscription = $1", subscription).execute(tx.conn()).await?;
    Ok(())
}

/// A restored log gives its positions out again, and what is parked came before all of them.
pub(super) async fn forget_positions(tx: &mut Tx, subscription: &str) -> Result<()> {
    sqlx::query!("UPDATE parked_events SET position = 0 WHERE subscription = $1", subscription)
        .execute(tx.conn())
        .await?;
    Ok(())
}
