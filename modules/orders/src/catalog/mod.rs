//! The one place that knows the catalog's types. The rest of this module sees only snapshots.

mod fallback;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use banyan_catalog_api::{CatalogApi, Offer, PRODUCT_CHANGED, PRODUCT_DELETED, Product};
use banyan_platform::api::Answer;
use banyan_platform::events::{Change, Seen};
use banyan_platform::{Trace, Wiring, now};
use banyan_types::Sku;
use parking_lot::Mutex;

use self::fallback::Fallback;
use crate::pricing::{Snapshot, Snapshots};

pub(crate) struct Catalog {
    api: Arc<dyn CatalogApi>,
    fallback: Mutex<Fallback>,
}

impl Catalog {
    pub(crate) fn wire(wiring: &mut Wiring) -> anyhow::Result<Arc<Self>> {
        let catalog = Arc::new(Self { api: wiring.calls()?, fallback: Mutex::default() });
        let (watcher, sweeper) = (Arc::clone(&catalog), Arc::clone(&catalog));
        wiring.watches("orders.catalog", &[PRODUCT_CHANGED, PRODUCT_DELETED], move |seen| watcher.hear(seen))?;
        wiring.every("orders.snapshots", Duration::from_secs(60), move || {
            sweeper.fallback.lock().drop_expired(now());
            std::future::ready(Ok(()))
        });
        Ok(catalog)
    }

    /// A buyer pays the price of this moment. Only if the catalog does not answer is an earlier one used.
    pub(crate) async fn snapshots(&self, wanted: HashMap<&Sku, Trace>) -> Snapshots {
        let asked = self.fallback.lock().mark();
        let offers = self.api.offers(wanted.iter().map(|(sku, trace)| trace.with((*sku).clone())).collect()).await;
        let (mut fallback, now) = (self.fallback.lock(), now());
        let snapshot_of = |(sku, answer): (&Sku, Answer<Offer, _>)| {
            let offer = match answer.known() {
                Ok(offer) => Ok(offer.inspect(|offer| fallback.keep(sku, offer, asked, now)).ok()),
                Err(outage) => fallback.recall(sku, now).map(Some).ok_or(outage),
            };
            (sku.clone(), offer.map(|offer| offer.map(snapshot)))
        };
        wanted.into_keys().zip(offers).map(snapshot_of).collect()
    }

    fn hear(&self, seen: Seen<Change<Product>>) {
        match seen {
            Seen::Event(change) => self.fallback.lock().follow(change.state),
            Seen::Missed => self.fallback.lock().forget_all(),
        }
    }
}

fn snapshot(Offer { title, prices, tax_class, weight_grams, .. }: Offer) -> Snapshot {
    Snapshot { title, prices, tax_class: tax_class.map(|class| class.to_string()), grams: weight_grams.unwrap_or(0) }
}
