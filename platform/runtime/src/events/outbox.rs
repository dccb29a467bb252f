//! The events of one open transaction, and their way into the log.

use serde::Serialize;
use uuid::Uuid;

use super::packing::{Stored, pack};
use crate::db::Lease;
use crate::{Result, Trace};

/// An entry is read whole, so its size bounds a reader's memory.
pub(super) const ENTRY_EVENTS: i32 = 1_000;
const ENTRY_BYTES: usize = 1 << 20;
/// Enough for the events of most batches, which are then never copied.
const ROOM: usize = 96 << 10;

#[derive(Default)]
pub(crate) struct Outbox {
    entries: Vec<Entry>,
}

#[derive(Default)]
struct Entry {
    count: i32,
    types: Vec<&'static str>,
    /// A JSON array that is still open.
    events: Vec<u8>,
}

impl Outbox {
    pub(crate) fn push(
        &mut self,
        trace: Trace,
        kind: &'static str,
        version: u32,
        subject: &str,
        data: &impl Serialize,
    ) {
        if self.entries.last().is_none_or(|entry| entry.count == ENTRY_EVENTS || entry.events.len() > ENTRY_BYTES) {
            self.entries.push(Entry::default());
        }
        let entry = self.entries.last_mut().expect("there is an entry with room");
        entry.events.reserve(ROOM.saturating_sub(entry.events.len()));
        entry.events.push(if entry.count == 0 { b'[' } else { b',' });
        let event = Stored { kind, version, subject, trace, data };
        serde_json::to_writer(&mut entry.events, &event).expect("events are plain data");
        entry.count += 1;
        if !entry.types.contains(&kind) {
            entry.types.push(kind);
        }
    }

    /// Starts a new entry, and returns what [`truncate`](Self::truncate) needs to forget all from here on.
    pub(crate) fn mark(&mut self) -> usize {
        self.entries.push(Entry::default());
        self.entries.len() - 1
    }

    pub(crate) fn truncate(&mut self, mark: usize) {
        self.entries.truncate(mark);
    }

    /// Locks the log's head, so it must come last before the commit. Returns the types written.
    pub(crate) async fn flush(self, connection: &mut Lease) -> Result<Vec<&'static str>> {
        let mut published = Vec::new();
        for Entry { count, types, mut events } in self.entries.into_iter().filter(|entry| entry.count > 0) {
            events.push(b']');
            let (bytes, events) = pack(&events)?;
            sqlx::query!(
                "WITH head AS (UPDATE event_head SET position = position + $1::int RETURNING position)
                 INSERT INTO event_log (position, count, id, types, bytes, events)
                 SELECT position, $1, $2, $3, $4, $5 FROM head",
                count,
                Uuid::new_v4(),
                &types as _,
                bytes,
                events,
            )
            .execute(&mut *connection)
            .await?;
            published.extend(types);
        }
        Ok(published)
    }
}
