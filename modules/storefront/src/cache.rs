//! Finished replies, each good until something that it depends on changes.
//!
//! A change does not look for pages to drop: it stamps its topics with the time. A page is good
//! while none of its topics was stamped after its load began, so a slow load cannot undo a change.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use axum::body::Bytes;
use axum::http::HeaderValue;
use banyan_platform::Result;
use banyan_platform::db::json;
use banyan_platform::events::Seen;
use banyan_platform::http::digest;
use banyan_storefront_api::{ListingsChanged, Shelf};
use serde::Serialize;
use tokio::sync::Mutex;

/// Topics share this many stamps, so memory is fixed. Two that collide only cost a load.
const STAMPS: u16 = u16::MAX;
const TURNS: u16 = 1_024;
/// Bounds how stale a replica can be that has lost its database, and so hears of no change.
const LIFETIME: Duration = Duration::from_secs(300);

#[derive(Hash)]
pub(crate) enum Topic {
    Sku(String),
    Group(String),
    Shelf(Shelf),
}

pub(crate) struct Page {
    pub body: Bytes,
    pub etag: HeaderValue,
    /// The clock when its load began.
    as_of: u64,
    stamps: Vec<usize>,
}

pub(crate) struct Cache {
    pages: moka::sync::Cache<String, Arc<Page>>,
    /// Counts changes.
    clock: AtomicU64,
    /// When changes were last missed, which spoils every page.
    missed_at: AtomicU64,
    stamps: Vec<AtomicU64>,
    /// Lets one of those who miss the same page load it for all.
    turns: Vec<Mutex<()>>,
}

impl Cache {
    pub(crate) fn new(megabytes: u32) -> Self {
        let weigh = |key: &String, page: &Arc<Page>| {
            u32::try_from(256 + key.len() + page.body.len() + size_of_val(&*page.stamps)).unwrap_or(u32::MAX)
        };
        let pages = moka::sync::Cache::builder().max_capacity(u64::from(megabytes) << 20);
        Self {
            pages: pages.weigher(weigh).time_to_live(LIFETIME).build(),
            clock: AtomicU64::new(0),
            missed_at: AtomicU64::new(0),
            stamps: (0..STAMPS).map(|_| AtomicU64::new(0)).collect(),
            turns: (0..TURNS).map(|_| Mutex::new(())).collect(),
        }
    }

    pub(crate) async fn page<T: Serialize, F>(&self, key: &str, load: impl FnOnce() -> F) -> Result<Arc<Page>>
    where
        F: Future<Output = Result<(T, Vec<Topic>)>>,
    {
        // A change that comes while this request waits need not show in its reply.
        let arrived = self.clock.load(SeqCst);
        let is_good = |page: &Arc<Page>| {
            let mut stamps = page.stamps.iter().map(|stamp| &self.stamps[*stamp]).chain([&self.missed_at]);
            page.as_of >= arrived || stamps.all(|stamp| stamp.load(SeqCst) <= page.as_of)
        };
        if let Some(page) = self.pages.get(key).filter(is_good) {
            return Ok(page);
        }
        let _turn = self.turns[slot(key, TURNS)].lock().await;
        if let Some(page) = self.pages.get(key).filter(is_good) {
            return Ok(page);
        }
        let as_of = self.clock.load(SeqCst);
        // Boxed, so that a hit does not carry the load's large future around.
        let (reply, topics) = Box::pin(load()).await?;
        let body = json(&reply);
        let etag = format!("\"{}\"", digest(&body).simple()).try_into().expect("hex digits make a header");
        let stamps = topics.iter().map(|topic| slot(topic, STAMPS)).collect();
        let page = Arc::new(Page { body: body.into_bytes().into_boxed_slice().into(), etag, as_of, stamps });
        self.pages.insert(key.to_owned(), Arc::clone(&page));
        Ok(page)
    }

    pub(crate) fn invalidate(&self, seen: Seen<ListingsChanged>) {
        let now = self.clock.fetch_add(1, SeqCst) + 1;
        let stamp = |topic: Topic| self.stamps[slot(&topic, STAMPS)].store(now, SeqCst);
        let Seen::Event(changed) = seen else { return self.missed_at.store(now, SeqCst) };
        changed.skus.into_iter().map(Topic::Sku).for_each(stamp);
        changed.variant_groups.into_iter().map(Topic::Group).for_each(stamp);
        changed.shelves.iter().flat_map(Shelf::and_wider).map(Topic::Shelf).for_each(stamp);
    }
}

fn slot(value: impl Hash, slots: u16) -> usize {
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(value);
    usize::try_from(hash % u64::from(slots)).expect("it is below a u16")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(sku: &str) -> Seen<ListingsChanged> {
        Seen::Event(ListingsChanged { skus: [sku.to_owned()].into(), ..ListingsChanged::default() })
    }

    /// What is served when a load would find `stored`, and `meanwhile` happens before it ends.
    async fn read(cache: &Cache, stored: u8, meanwhile: Option<Seen<ListingsChanged>>) -> Bytes {
        let load = || async {
            meanwhile.into_iter().for_each(|seen| cache.invalidate(seen));
            Ok((stored, vec![Topic::Sku("A".to_owned())]))
        };
        cache.page("/A", load).await.unwrap().body.clone()
    }

    #[tokio::test]
    async fn a_load_that_ends_after_the_invalidation_leaves_no_later_read_stale() {
        for seen in [change("A"), Seen::Missed] {
            let cache = Cache::new(1);
            assert_eq!(read(&cache, 1, Some(seen)).await, "1");
            assert_eq!(read(&cache, 2, None).await, "2");
            assert_eq!(read(&cache, 3, None).await, "2", "the second load is kept");
        }
    }
}
