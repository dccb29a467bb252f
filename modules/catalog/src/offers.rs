//! What products sell for just now. Every change is published, so an offer need not be read again
//! while the log stands where it stood. The database is asked that for every batch.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use banyan_catalog_api::{NotForSale, Offer};
use banyan_platform::db::{Db, column};
use banyan_platform::events::newest_position;
use banyan_platform::{Result, Traced};
use banyan_types::Sku;
use tokio::sync::Mutex;

use crate::store;

/// Bounds the memory, and how long a change that was made by hand in SQL goes unseen.
const KEPT_FOR: Duration = Duration::from_secs(1);

pub(crate) struct Offers {
    db: Db,
    known: Mutex<Known>,
}

struct Known {
    /// Taken before the offers were read, so they are at least this new.
    position: i64,
    since: Instant,
    offers: HashMap<Sku, Offer>,
}

impl Known {
    fn nothing(position: i64) -> Self {
        Self { position, since: Instant::now(), offers: HashMap::new() }
    }
}

impl Offers {
    pub(crate) fn new(db: Db) -> Self {
        Self { db, known: Mutex::new(Known::nothing(0)) }
    }

    pub(crate) async fn of(&self, skus: &[Traced<Sku>]) -> Result<Vec<Result<Offer, NotForSale>>> {
        let mut known = self.known.lock().await;
        let position = newest_position(&self.db).await?;
        if position != known.position || known.since.elapsed() > KEPT_FOR {
            *known = Known::nothing(position);
        }
        let unknown: Vec<_> = skus.iter().map(|sku| &sku.item).filter(|sku| !known.offers.contains_key(sku)).collect();
        if !unknown.is_empty() {
            known.offers.extend(store::offers(&self.db, &unknown).await?);
        }
        Ok(column(skus, |sku| known.offers.get(&sku.item).cloned().ok_or(NotForSale {})))
    }
}
