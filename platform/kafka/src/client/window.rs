//! Puts the records of a topic's partitions back into the order of the log.
//!
//! A page is made of whole entries, each of which starts at the cursor where the one before ends.
//! So it skips nothing and repeats nothing, in whatever order and however often the records came.

use std::collections::BTreeMap;

use banyan_platform::events::{Cursor, Envelope, Page, Span};
use uuid::Uuid;

use super::record::{Content, Record};

/// A page takes no further entry once it has this much, which keeps it within a page of the log.
const PAGE_EVENTS: i64 = 3_000;
const PAGE_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(super) struct Window {
    /// By their start and their id. After a restore of the log, two may start at one position.
    entries: BTreeMap<(i64, Option<Uuid>), Gathered>,
    start: Cursor,
    /// Where the page ends so far.
    frontier: Cursor,
    events: Vec<Envelope>,
    bytes: usize,
    /// Whether the page holds records that were in the topic before this reader came.
    is_old: bool,
    /// Whether the next entry has a wanted event that only the log holds.
    is_blocked: bool,
}

struct Gathered {
    span: Span,
    by_position: BTreeMap<i64, Content>,
    is_old: bool,
}

impl Gathered {
    fn is_whole(&self) -> bool {
        i64::try_from(self.by_position.len()) == Ok(self.span.end.position - self.span.after.position)
    }

    fn follows(&self, cursor: Cursor) -> bool {
        // The start of a log, pruned or not, has no id.
        self.span.after.entry.zip(cursor.entry).is_none_or(|(before, at)| before == at)
    }
}

impl Window {
    /// Begins a page. Entries stay until a page begins beyond them, since a delivery may fail.
    pub(super) fn start_at(&mut self, start: Cursor) {
        let entries = self.entries.split_off(&(start.position, None));
        *self = Self { entries, start, frontier: start, ..Self::default() };
        self.extend();
    }

    pub(super) fn add(&mut self, Record { span, position, content }: Record, is_old: bool) {
        if span.after.position < self.start.position {
            return;
        }
        let new = || Gathered { span, by_position: BTreeMap::new(), is_old };
        let entry = self.entries.entry((span.after.position, span.end.entry)).or_insert_with(new);
        entry.by_position.insert(position, content);
        if entry.is_whole() {
            self.extend();
        }
    }

    fn extend(&mut self) {
        while !self.is_full() {
            let at = self.frontier.position;
            let mut candidates = self.entries.range((at, None)..=(at, Some(Uuid::max()))).map(|(_, entry)| entry);
            let Some(entry) = candidates.rfind(|entry| entry.is_whole() && entry.follows(self.frontier)) else {
                return;
            };
            self.is_blocked = entry.by_position.values().any(|content| matches!(content, Content::Omitted));
            if self.is_blocked {
                return;
            }
            for content in entry.by_position.values() {
                if let Content::Wanted(event) = content {
                    self.bytes += event.data.get().len();
                    self.events.push(event.clone());
                }
            }
            self.is_old |= entry.is_old;
            self.frontier = entry.span.end;
        }
    }

    /// Whether to read on in a partition whose last record was of an entry that starts there.
    /// Reading no further keeps the window small, however unevenly the partitions are filled.
    pub(super) fn needs(&self, reached: i64) -> bool {
        reached <= self.frontier.position && !self.is_full()
    }

    fn is_full(&self) -> bool {
        self.is_blocked || self.frontier.position - self.start.position >= PAGE_EVENTS || self.bytes >= PAGE_BYTES
    }

    pub(super) fn start(&self) -> Cursor {
        self.start
    }

    pub(super) fn frontier(&self) -> Cursor {
        self.frontier
    }

    /// Whether there is a page, or there will be none.
    pub(super) fn is_settled(&self) -> bool {
        self.is_blocked || self.frontier != self.start
    }

    /// The page, and whether it is old.
    pub(super) fn take_page(&mut self) -> Option<(Page, bool)> {
        let page = Page { events: std::mem::take(&mut self.events), next: self.frontier, head: self.frontier.position };
        (self.frontier != self.start).then_some((page, self.is_old))
    }
}

#[cfg(test)]
mod tests {
    use banyan_platform::events::SpecVersion;
    use proptest::prelude::*;

    use super::*;

    /// Entries of those sizes, with ids that tell one history from another.
    fn log(history: u64, mut after: Cursor, sizes: &[i64]) -> Vec<(Span, i64)> {
        let mut records = Vec::new();
        for size in sizes {
            let position = after.position + size;
            let end = Cursor { position, entry: Some(Uuid::from_u64_pair(history, position.unsigned_abs())) };
            records.extend((after.position + 1..=position).map(|position| (Span { after, end }, position)));
            after = end;
        }
        records
    }

    fn record((span, position): (Span, i64)) -> Record {
        let event = Envelope {
            specversion: SpecVersion::V1,
            id: Uuid::nil(),
            source: String::new(),
            kind: String::new(),
            subject: String::new(),
            time: banyan_platform::now(),
            dataversion: 1,
            position: position.to_string(),
            traceparent: String::new(),
            hops: 0,
            data: Box::default(),
        };
        Record { span, position, content: Content::Wanted(event) }
    }

    /// Takes a page whenever there is one, and gives the positions in them.
    fn read(mut after: Cursor, records: impl IntoIterator<Item = (Span, i64)>) -> Vec<i64> {
        let (mut window, mut seen) = (Window::default(), Vec::new());
        for each in records {
            window.start_at(after);
            window.add(record(each), false);
            if let Some((page, _)) = window.take_page() {
                seen.extend(page.events.iter().map(|event| event.position.parse::<i64>().expect("a number")));
                after = page.next;
            }
        }
        seen
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(7), ..Default::default() })]

        #[test]
        fn records_in_any_order_and_repeated_give_the_log_up_to_the_first_hole(
            (records, lost) in prop::collection::vec(1..5_i64, 1..12).prop_flat_map(|sizes| {
                let once = log(1, Cursor::default(), &sizes);
                (Just([once.clone(), once].concat()).prop_shuffle(), 1..60_i64)
            })
        ) {
            let hole = records.iter().find(|(_, position)| *position == lost).map(|(span, _)| span.after.position);
            let end = hole.or(records.iter().map(|(_, position)| *position).max()).unwrap_or(0);
            let arrived = records.into_iter().filter(|(_, position)| *position != lost);
            prop_assert_eq!(read(Cursor::default(), arrived), (1..=end).collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_cursor_does_not_go_on_in_a_log_that_was_restored_to_before_it() {
        let cursor = log(1, Cursor::default(), &[2])[0].0.end;
        assert_eq!(read(cursor, log(1, Cursor::default(), &[2, 2])), [3, 4]);
        assert_eq!(read(cursor, log(2, Cursor::default(), &[2, 2])), [0; 0]);
    }
}
