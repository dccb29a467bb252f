//! The `deliveries` and `disabled_channels` tables.

use banyan_platform::db::{Db, Tx, column, json};
use banyan_platform::{Result, Time};
use banyan_types::OrderId;
use sqlx::PgExecutor;

use super::delivery::{Attempted, Delivery, DeliveryId, Parcel, Status};

/// How many rows one statement changes where there may be millions.
const CHUNK: u16 = 2_000;

/// Each with the name of its channel.
pub(super) async fn add(tx: &mut Tx, parcels: &[(&str, Parcel)]) -> Result<()> {
    sqlx::query!(
        "INSERT INTO deliveries (id, channel, event_id, event_type, order_id, payload)
         SELECT unnest($1::uuid[]), unnest($2::text[]), unnest($3::uuid[]), unnest($4::text[]), unnest($5::uuid[]),
                unnest($6::text[])",
        &column(parcels, |(_, parcel)| parcel.id.0),
        &column(parcels, |(channel, _)| *channel) as _,
        &column(parcels, |(_, parcel)| parcel.event_id),
        &column(parcels, |(_, parcel)| &parcel.event_type) as _,
        &column(parcels, |(_, parcel)| parcel.order_id.map(|id| id.0)) as _,
        &column(parcels, |(_, parcel)| &parcel.payload) as _,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// Leaves only what happened to which order. A payment holds nothing personal, and stays whole.
pub(super) async fn erase(tx: &mut Tx, orders: &[OrderId]) -> Result<()> {
    sqlx::query!(
        "UPDATE deliveries
         SET payload = json_build_object('type', event_type, 'timestamp', payload::json -> 'timestamp',
                                         'data', json_build_object('order_id', order_id, 'erased', true))
         WHERE order_id = ANY($1) AND event_type NOT LIKE 'banyan.payments.%'",
        &column(orders, |id| id.0)
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// Takes those that are due, and makes them due again at `until`.
pub(super) async fn claim(db: &Db, channel: &str, until: Time, limit: i64) -> Result<Vec<Parcel>> {
    let claimed = sqlx::query_as!(
        Parcel,
        "UPDATE deliveries SET due_at = $2
         WHERE id = ANY(ARRAY(SELECT id FROM deliveries
                              WHERE channel = $1 AND status = 'pending' AND due_at <= now()
                                AND NOT EXISTS (SELECT FROM disabled_channels WHERE channel = $1)
                              ORDER BY due_at LIMIT $3 FOR NO KEY UPDATE SKIP LOCKED))
         RETURNING id, event_id, event_type, order_id, payload, failures, queued_at",
        channel,
        until,
        limit
    );
    Ok(claimed.fetch_all(db).await?)
}

pub(super) async fn record(db: impl PgExecutor<'_>, attempted: &[Attempted]) -> Result<()> {
    sqlx::query!(
        "UPDATE deliveries
         SET (status, due_at, failures, attempts)
           = (new.status, new.due_at, failures + (new.status = 'pending')::int, (attempts || new.attempt) - -51)
         FROM (SELECT unnest($1::uuid[]), unnest($2::text[]), unnest($3::timestamptz[]), unnest($4::text[]::jsonb[]))
             AS new (id, status, due_at, attempt)
         WHERE deliveries.id = new.id",
        &column(attempted, |each| each.id.0),
        &column(attempted, |each| each.status) as _,
        &column(attempted, |each| each.due_at),
        &column(attempted, |each| json(&each.attempt)),
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Newest first.
pub(super) async fn list(
    db: &Db,
    channel: &str,
    statuses: &[Status],
    before: DeliveryId,
    limit: i64,
) -> Result<Vec<Delivery>> {
    let found = sqlx::query_as!(
        Delivery,
        r#"SELECT id AS "id!: _", channel AS "channel!", event_id AS "event_id!", event_type AS "event_type!",
                  order_id AS "order_id: _", status AS "status!: _", attempts AS "attempts!: _",
                  CASE status WHEN 'pending' THEN due_at END AS next_attempt_at
           FROM unnest($2::text[]) AS wanted, LATERAL (
               SELECT * FROM deliveries WHERE channel = $1 AND status = wanted AND id < $3 ORDER BY id DESC LIMIT $4
           ) AS newest
           ORDER BY id DESC LIMIT $4"#,
        channel,
        statuses as _,
        before.0,
        limit
    );
    Ok(found.fetch_all(db).await?)
}

pub(super) async fn payload(db: &Db, id: DeliveryId) -> Result<Option<String>> {
    Ok(sqlx::query_scalar!("SELECT payload FROM deliveries WHERE id = $1", id.0).fetch_optional(db).await?)
}

/// Starts them afresh, and says how many there were.
pub(super) async fn replay(db: &Db, ids: &[DeliveryId]) -> Result<u64> {
    let update = sqlx::query!(
        "UPDATE deliveries SET (status, failures, due_at, queued_at) = ('pending', 0, now(), now()) WHERE id = ANY($1)",
        &column(ids, |id| id.0)
    );
    Ok(update.execute(db).await?.rows_affected())
}

/// Enables the channel, and replays all that it has not delivered.
pub(super) async fn replay_channel(db: &Db, channel: &str) -> Result<u64> {
    let (mut before, mut replayed) = (DeliveryId::LAST, 0);
    loop {
        let undelivered = list(db, channel, &[Status::Pending, Status::Failed], before, CHUNK.into()).await?;
        let Some(last) = undelivered.last() else { break };
        before = last.id;
        replayed += replay(db, &column(&undelivered, |delivery| delivery.id)).await?;
    }
    sqlx::query!("DELETE FROM disabled_channels WHERE channel = $1", channel).execute(db).await?;
    Ok(replayed)
}

pub(super) async fn disable(db: &Db, channel: &str) -> Result<()> {
    sqlx::query!("INSERT INTO disabled_channels VALUES ($1) ON CONFLICT DO NOTHING", channel).execute(db).await?;
    Ok(())
}

pub(super) async fn disabled(db: &Db) -> Result<Vec<String>> {
    Ok(sqlx::query_scalar!("SELECT channel FROM disabled_channels").fetch_all(db).await?)
}

/// Drops deliveries after 30 days.
pub(super) async fn tidy(db: Db) -> Result<()> {
    let delete = || {
        sqlx::query!(
            "DELETE FROM deliveries
             WHERE id = ANY(ARRAY(SELECT id FROM deliveries WHERE queued_at < now() - interval '30 days' LIMIT $1))",
            i64::from(CHUNK)
        )
    };
    while delete().execute(&db).await?.rows_affected() == u64::from(CHUNK) {}
    Ok(())
}
