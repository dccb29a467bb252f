//! The local source of a [`Feed`]: the module's own tables.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::value::RawValue;
use uuid::Uuid;

use super::envelope::SpecVersion;
use super::outbox::ENTRY_EVENTS;
use super::packing::{Stored, unpack};
use super::{Cursor, Entry, Envelope, Feed, Gap, Page, Progress, Read, Span, pruning};
use crate::api::{Answer, Answers, Batch, one_by_one};
use crate::db::Db;
use crate::{Result, Time};

/// Also the slow poll that stands behind a lost wake-up.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
const PAGE_EVENTS: i64 = 4 * ENTRY_EVENTS as i64;
const PAGE_BYTES: i64 = 4 << 20;

pub(crate) struct Log(pub Db);

/// The position of the last event that a module has published.
pub async fn newest_position(db: &Db) -> Result<i64> {
    Ok(sqlx::query_scalar!("SELECT position FROM event_head").fetch_one(db).await?)
}

struct Row {
    position: i64,
    id: Uuid,
    count: i32,
    time: Time,
    bytes: i32,
    /// Absent if it holds none of the types wanted.
    events: Option<Vec<u8>>,
    head: i64,
}

impl Row {
    fn end(&self) -> Cursor {
        Cursor { position: self.position, entry: Some(self.id) }
    }
}

#[async_trait]
impl Feed for Log {
    async fn events(&self, batch: Batch<Read>) -> Answers<Page, Gap> {
        let mut answers = Vec::new();
        for read in batch {
            answers.push(self.follow(&read).await.map_or_else(Answer::from, Answer::from));
        }
        answers
    }

    async fn head(&self, batch: Batch<()>) -> Answers<Cursor> {
        one_by_one(batch, async |()| Ok(self.gap(Cursor::default()).await?.latest)).await
    }

    async fn report(&self, batch: Batch<Progress>) -> Answers<()> {
        one_by_one(batch, |progress| pruning::record(&self.0, progress)).await
    }
}

impl Log {
    async fn follow(&self, read: &Read) -> Result<Result<Page, Gap>> {
        // Taken before the query, so that an event that commits meanwhile is not slept through.
        let published = self.0.wake().when_published(&read.types);
        match self.page(read).await? {
            Ok(page) if read.wait && page.events.is_empty() && page.next.position == page.head => {
                let _ = tokio::time::timeout(LONGEST_WAIT, published).await;
                self.page(read).await
            }
            page => Ok(page),
        }
    }

    async fn page(&self, Read { after, types, .. }: &Read) -> Result<Result<Page, Gap>> {
        let rows = match self.rows(*after, Some(types)).await? {
            Ok(rows) => rows,
            Err(gap) => return Ok(Err(gap)),
        };
        let (next, head) = rows.last().map_or((*after, after.position), |last| (last.end(), last.head));
        let mut events = Vec::new();
        rows.iter().try_for_each(|row| self.open(row, Some(types), &mut events))?;
        Ok(Ok(Page { events, next, head }))
    }

    /// The next entries, whole. If there are none it waits a while for one of `types` to be published.
    pub(super) async fn entries(&self, mut after: Cursor, types: &[String]) -> Result<Result<Vec<Entry>, Gap>> {
        let published = self.0.wake().when_published(types);
        let mut rows = match self.rows(after, None).await? {
            Ok(rows) => rows,
            Err(gap) => return Ok(Err(gap)),
        };
        rows.retain(|row| row.position > after.position);
        if rows.is_empty() {
            let _ = tokio::time::timeout(LONGEST_WAIT, published).await;
        }
        let mut entries = Vec::new();
        for row in &rows {
            let (span, mut events) = (Span { after, end: row.end() }, Vec::new());
            self.open(row, None, &mut events)?;
            entries.push(Entry { span, events });
            after = span.end;
        }
        Ok(Ok(entries))
    }

    /// From the entry at the cursor on. With no `types`, all are wanted.
    async fn rows(&self, after: Cursor, types: Option<&[String]>) -> Result<Result<Vec<Row>, Gap>> {
        let rows = sqlx::query_as!(
            Row,
            r#"SELECT position, id, count, time, bytes, CASE WHEN wanted THEN events END AS events,
                      (SELECT position FROM event_head) AS "head!"
               FROM (SELECT *, sum(bytes * wanted::int) OVER (ORDER BY position) - bytes * wanted::int AS bytes_before
                     FROM (SELECT *, position > $1 AND coalesce(types && $2, true) AS wanted FROM event_log
                           WHERE position BETWEEN $1 AND $3) AS near) AS sized
               WHERE bytes_before < $4::bigint ORDER BY position"#,
            after.position,
            types,
            after.position.saturating_add(PAGE_EVENTS),
            PAGE_BYTES,
        )
        .fetch_all(&self.0)
        .await?;

        let Some(first) = rows.first() else {
            let gap = self.gap(after).await?;
            // A log that is new or wholly pruned has no entry to stand on, and one may have come since.
            return Ok(if after.position == gap.oldest.position { Ok(rows) } else { Err(gap) });
        };
        let continues = match after.entry {
            Some(id) if first.position == after.position => first.id == id,
            _ => first.position == after.position || first.position - i64::from(first.count) == after.position,
        };
        Ok(if continues { Ok(rows) } else { Err(self.gap(after).await?) })
    }

    fn open(&self, entry: &Row, types: Option<&[String]>, into: &mut Vec<Envelope>) -> Result<()> {
        let Some(packed) = &entry.events else { return Ok(()) };
        let (json, source) = (unpack(entry.bytes, packed)?, format!("/banyan/{}", self.0.schema()));
        let stored: Vec<Stored<String, &RawValue>> = serde_json::from_str(&json)?;
        let is_wanted = |kind: &String| types.is_none_or(|types| types.contains(kind));
        let numbered = stored.into_iter().zip(0_u32..).filter(|(event, _)| is_wanted(&event.kind));
        into.extend(numbered.map(|(event, index)| Envelope {
            specversion: SpecVersion::V1,
            id: Uuid::from_u128(entry.id.as_u128() ^ u128::from(index)),
            source: source.clone(),
            kind: event.kind,
            subject: event.subject,
            time: entry.time,
            dataversion: event.version,
            position: (entry.position - i64::from(entry.count) + 1 + i64::from(index)).to_string(),
            traceparent: event.trace.traceparent(),
            hops: event.trace.hops,
            data: event.data.to_owned(),
        }));
        Ok(())
    }

    async fn gap(&self, after: Cursor) -> Result<Gap> {
        let log = sqlx::query!(
            "SELECT position, (SELECT id FROM event_log WHERE position = head.position),
                    (SELECT position - count FROM event_log ORDER BY position LIMIT 1) AS oldest
             FROM event_head AS head"
        )
        .fetch_one(&self.0)
        .await?;
        let oldest = Cursor { position: log.oldest.unwrap_or(log.position), entry: None };
        let what = if after.position < oldest.position { "pruned past" } else { "restored to a point before" };
        let reason = format!("the log of {} was {what} position {}", self.0.schema(), after.position);
        Ok(Gap { reason, oldest, latest: Cursor { position: log.position, entry: log.id } })
    }
}
