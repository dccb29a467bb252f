//! The one place that knows the catalog's types. The rest of this module sees only snapshots.

use std::collections::HashMap;
use std::sync::Arc;

use banyan_catalog_api::{CatalogApi, Offer};
use banyan_platform::Trace;
use banyan_types::Sku;

use crate::pricing::{Snapshot, Snapshots};

pub(crate) struct Catalog(pub Arc<dyn CatalogApi>);

impl Catalog {
    /// Never cached: a buyer pays the price of this moment.
    pub(crate) async fn snapshots(&self, wanted: HashMap<&Sku, Trace>) -> Snapshots {
        let offers = self.0.offers(wanted.iter().map(|(sku, trace)| trace.with((*sku).clone())).collect()).await;
        let snapshot = |Offer { title, prices, .. }| Snapshot { title, prices };
        let snapshots = offers.into_iter().map(|answer| Ok(answer.known()?.ok().map(snapshot)));
        wanted.into_keys().cloned().zip(snapshots).collect()
    }
}
