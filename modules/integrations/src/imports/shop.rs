//! What a batch of rows does to the catalog and the warehouse.

use std::sync::Arc;
use std::time::Duration;

use banyan_catalog_api::{CatalogApi, NotPatched, Patch, Patched};
use banyan_orders_api::{OrdersApi, first_id_at};
use banyan_platform::api::{Answer, Scan, only};
use banyan_platform::host::Lesser;
use banyan_platform::{Result, Trace, Wiring, deadline, now};
use banyan_warehouse_api::{Count, Counted, NotCounted, WarehouseApi};

use super::job::{Import, NoteKind, Tally};
use super::reading::{Batch, Item};

/// Orders a second.
const BUSY: u16 = 50;

pub(super) struct Shop {
    catalog: Arc<dyn CatalogApi>,
    warehouse: Arc<dyn WarehouseApi>,
    orders: Arc<dyn OrdersApi>,
    lesser: Lesser,
}

type Patches = Vec<Result<Patched, NotPatched>>;
type Counts = Vec<Result<Counted, NotCounted>>;

impl Shop {
    pub(super) fn new(wiring: &mut Wiring) -> anyhow::Result<Self> {
        Ok(Self {
            catalog: wiring.calls()?,
            warehouse: wiring.calls()?,
            orders: wiring.calls()?,
            lesser: wiring.lesser("imports"),
        })
    }

    /// Whether orders are pouring in, in which case an import rests between its batches.
    pub(super) async fn is_busy(&self) -> bool {
        let after = Some(first_id_at(now() - Duration::from_secs(1)));
        let recent = self.orders.list(vec![untraced().with(Scan { after, limit: BUSY })]);
        let recent = deadline::within(Duration::from_millis(250), recent).await.map(only);
        matches!(recent, Some(Answer::Done(orders)) if orders.len() == usize::from(BUSY))
    }

    /// One answer an item. A row of stock alone is sent too, which shows whether its product exists.
    pub(super) async fn patch(&self, import: &Import, batch: &Batch) -> Result<Patches> {
        self.lesser.admit()?;
        let (trace, dry_run) = (untraced(), import.options.dry_run);
        let patch = |item: &Item| trace.with(Patch { sku: item.sku.clone(), fields: item.fields.clone(), dry_run });
        self.catalog.patch(batch.items().map(patch).collect()).await.into_iter().map(Answer::known).collect()
    }

    /// One answer for each item that has stock and was patched.
    pub(super) async fn count(&self, import: &Import, batch: &Batch, patches: &Patches) -> Result<Counts> {
        let (trace, dry_run, by) = (untraced(), import.options.dry_run, &import.actor);
        let items = batch.items().zip(patches).filter(|(item, patched)| item.has_stock() && patched.is_ok());
        let counts = items.map(|(&Item { ref sku, on_hand, policy, .. }, _)| {
            trace.with(Count { sku: sku.clone(), on_hand, policy, by: by.clone(), dry_run })
        });
        self.warehouse.count(counts.collect()).await.into_iter().map(Answer::known).collect()
    }
}

/// A span a row would swamp the collector.
fn untraced() -> Trace {
    Trace { sampled: false, ..Trace::start() }
}

pub(super) fn tally(batch: &Batch, patches: Patches, counts: Counts) -> Tally {
    let (mut patches, mut counts) = (patches.into_iter(), counts.into_iter());
    let mut outcome = |item: &Item| {
        let patched = patches.next().expect("one answer an item").map_err(|refusal| match item.fields.title {
            None => format!("not in the catalog ({})", refusal.reason),
            Some(_) => refusal.reason,
        })?;
        match item.has_stock().then(|| counts.next()).flatten() {
            Some(Err(refusal)) => Err(format!("all but its stock was imported: {}", refusal.reason)),
            Some(Ok(Counted::Created | Counted::Changed)) if patched == Patched::Unchanged => Ok(Patched::Changed),
            // In a dry run, the earlier row has saved nothing.
            _ if patched == Patched::Created && item.only_adds_price => Ok(Patched::Changed),
            _ => Ok(patched),
        }
    };
    let mut tally = Tally { done_rows: batch.done_rows, ..Tally::default() };
    for entry in &batch.entries {
        let sku = entry.sku.as_deref();
        match entry.item.as_ref().map(|item| item.as_ref().map_err(String::clone).and_then(&mut outcome)) {
            Some(Ok(Patched::Created)) => tally.counts.created += 1,
            Some(Ok(Patched::Changed)) => tally.counts.changed += 1,
            Some(Ok(Patched::Unchanged)) => tally.counts.unchanged += 1,
            Some(Err(reason)) => tally.note(entry.line, NoteKind::Skipped, sku, &reason),
            None => {}
        }
        entry.notes.iter().for_each(|note| tally.note(entry.line, NoteKind::Noted, sku, note));
    }
    tally
}
