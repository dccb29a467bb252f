//! Product and stock updates that outside systems push into a topic. Each states what shall be, so
//! applying one twice changes nothing.

use std::sync::Arc;

use async_trait::async_trait;
use banyan_catalog_api::{CatalogApi, Fields, Patch};
use banyan_platform::events::Consumer;
use banyan_platform::{Result, Trace, Wiring};
use banyan_types::Sku;
use banyan_warehouse_api::{Count, Policy, WarehouseApi};
use serde::Deserialize;

const TOPIC: &str = "updates";

pub(crate) fn wire(wiring: &mut Wiring) -> anyhow::Result<()> {
    let updates = Updates { catalog: wiring.calls()?, warehouse: wiring.calls()? };
    wiring.consumes(TOPIC, updates);
    Ok(())
}

/// What is absent stays as it is.
#[derive(Deserialize)]
struct Update {
    sku: Sku,
    product: Option<Fields>,
    stock: Option<StockUpdate>,
}

#[derive(Deserialize)]
struct StockUpdate {
    on_hand: Option<i64>,
    policy: Option<Policy>,
}

struct Updates {
    catalog: Arc<dyn CatalogApi>,
    warehouse: Arc<dyn WarehouseApi>,
}

#[async_trait]
impl Consumer for Updates {
    type Record = Update;

    async fn apply(&self, updates: Vec<Update>) -> Result<Vec<Result<(), String>>> {
        let (trace, mut outcomes) = (Trace::start(), vec![Ok(()); updates.len()]);

        let (places, patches): (Vec<_>, _) =
            updates.iter().enumerate().filter_map(|(place, update)| Some((place, trace.with(update.patch()?)))).unzip();
        for (place, answer) in places.into_iter().zip(self.catalog.patch(patches).await) {
            outcomes[place] = answer.known()?.map(drop).map_err(|refusal| format!("product: {}", refusal.reason));
        }

        let accepted = updates.iter().enumerate().filter(|(place, _)| outcomes[*place].is_ok());
        let (places, counts): (Vec<_>, _) =
            accepted.filter_map(|(place, update)| Some((place, trace.with(update.count()?)))).unzip();
        for (place, answer) in places.into_iter().zip(self.warehouse.count(counts).await) {
            outcomes[place] = answer.known()?.map(drop).map_err(|refusal| format!("stock: {}", refusal.reason));
        }
        Ok(outcomes)
    }
}

impl Update {
    fn patch(&self) -> Option<Patch> {
        Some(Patch { sku: self.sku.clone(), fields: self.product.clone()?, dry_run: false })
    }

    fn count(&self) -> Option<Count> {
        let &StockUpdate { on_hand, policy } = self.stock.as_ref()?;
        Some(Count { sku: self.sku.clone(), on_hand, policy, by: format!("topic {TOPIC}"), dry_run: false })
    }
}
