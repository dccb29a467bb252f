//! Old events go once every known reader has had them. A subscriber makes itself known by reporting
//! its cursor to the log's owner, wherever the two run and however the events travel.

use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Progress;
use crate::db::Db;
use crate::http::{Json, List, Path};
use crate::{Error, Result, Time};

/// The pause between two prunings, and between two reports of a subscriber.
pub(crate) const UPKEEP_EVERY: Duration = Duration::from_secs(30);
const ENTRIES_AT_ONCE: u16 = 200;

/// A subscription to the log, or its relay.
#[derive(Serialize, ToSchema)]
struct LogReader {
    /// The subscribing module and its subscription, as `orders:orders.shipments`, or `relay`.
    name: String,
    /// The log keeps all from here on.
    position: i64,
    /// How many events have been published since.
    lag: i64,
    /// When it last reported.
    #[schema(value_type = String, format = DateTime)]
    seen_at: Time,
}

pub(super) async fn record(db: &Db, Progress { reader, position }: Progress) -> Result<()> {
    sqlx::query!(
        "INSERT INTO event_readers (name, position) VALUES ($1, $2)
         ON CONFLICT (name) DO UPDATE SET position = $2, seen_at = now()",
        reader,
        position
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Takes entries only from the log's start, so that it leaves no hole. The entries at the head and at
/// each cursor stay, because their ids show whether a cursor still belongs to this log.
pub(crate) async fn prune(db: Db, retention: Duration) -> Result<()> {
    loop {
        let pruned = sqlx::query!(
            "DELETE FROM event_log WHERE position = ANY (ARRAY(
                 SELECT position FROM (
                     SELECT position, max(time) OVER (ORDER BY position) AS newest FROM event_log
                     WHERE position < least((SELECT position FROM event_head), (SELECT min(position) FROM event_readers))
                     ORDER BY position LIMIT $2) AS passed
                 WHERE newest < now() - make_interval(secs => $1)))",
            retention.as_secs_f64(),
            i64::from(ENTRIES_AT_ONCE),
        );
        if pruned.execute(&db).await?.rows_affected() < ENTRIES_AT_ONCE.into() {
            return Ok(());
        }
    }
}

/// To be nested under the publishing module's prefix.
pub(crate) fn reader_routes(db: Db) -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(list_log_readers)).routes(routes!(forget_log_reader)).with_state(db)
}

/// List the readers for which the module keeps its events
#[utoipa::path(get, path = "/readers", responses((status = OK, body = inline(List<LogReader>))))]
async fn list_log_readers(State(db): State<Db>) -> Result<Json<List<LogReader>>> {
    let readers = sqlx::query_as!(
        LogReader,
        r#"SELECT name, position, (SELECT position FROM event_head) - position AS "lag!", seen_at
           FROM event_readers ORDER BY name"#
    );
    Ok(Json(List { items: readers.fetch_all(&db).await?, next_cursor: None }))
}

/// Forget a reader that is gone for good
///
/// Old events are no longer kept for it. One that is still running makes itself known again.
#[utoipa::path(delete, path = "/readers/{name}", responses((status = NO_CONTENT)))]
async fn forget_log_reader(State(db): State<Db>, Path(name): Path<String>) -> Result<StatusCode> {
    // Compared as bytes, since a path may hold a NUL and Postgres's text may not.
    let forget = sqlx::query!("DELETE FROM event_readers WHERE convert_to(name, 'UTF8') = $1", name.as_bytes());
    match forget.execute(&db).await?.rows_affected() {
        0 => Err(Error::not_found("reader")),
        _ => Ok(StatusCode::NO_CONTENT),
    }
}
