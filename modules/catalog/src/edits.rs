//! Creating, changing and deleting products.

use std::collections::BTreeSet;

use banyan_catalog_api::{PRODUCT_CHANGED, PRODUCT_CREATED, PRODUCT_DELETED, Product};
use banyan_platform::db::{Db, column};
use banyan_platform::http::IfMatch;
use banyan_platform::{Result, Traced};
use banyan_types::Sku;

use crate::product::Entry;
use crate::store;

pub(crate) struct Edit {
    pub sku: Sku,
    pub if_match: IfMatch,
    /// `None` deletes it.
    pub product: Option<Product>,
}

impl Edit {
    pub(crate) fn weight(&self) -> usize {
        self.product.as_ref().and_then(|product| product.description.as_ref()).map_or(1, |text| 1 + text.len() / 2048)
    }
}

pub(crate) struct Edited {
    pub existed: bool,
    pub product: Option<Product>,
}

pub(crate) async fn apply(db: &Db, edits: &[Traced<Edit>]) -> Result<Vec<Result<Edited>>> {
    let mut tx = db.begin().await?;
    tx.take_turn("products").await?;
    let mut entries = store::entries(tx.conn(), &column(edits, |edit| &edit.sku)).await?;
    let mut changed = BTreeSet::new();

    let apply = |edit: &Traced<Edit>| {
        let current = entries.get(&edit.sku);
        let before = current.and_then(Entry::live);
        let existed = before.is_some();
        edit.if_match.check(before.map(|product| product.version))?;
        let (next, event) = match &edit.product {
            Some(product) if existed => (Entry::put(current, product.clone()), PRODUCT_CHANGED),
            Some(product) => (Entry::put(current, product.clone()), PRODUCT_CREATED),
            None => (Entry::delete(current), PRODUCT_DELETED),
        };
        if let Some(next) = next {
            tx.publish_change(edit.trace, event, before, &next.product);
            entries.insert(edit.sku.clone(), next);
            changed.insert(edit.sku.clone());
        }
        Ok(Edited { existed, product: entries.get(&edit.sku).and_then(Entry::live).cloned() })
    };
    let replies = edits.iter().map(apply).collect();

    store::save(&mut tx, &column(&changed, |sku| &entries[sku])).await?;
    tx.commit().await?;
    Ok(replies)
}
