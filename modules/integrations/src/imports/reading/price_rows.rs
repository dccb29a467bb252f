//! A table with a row for each currency. A product's first row describes it, and each later one only
//! adds a price, so that the rows never undo each other.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::mem::take;

use banyan_catalog_api::Fields;
use banyan_platform::http::digest;
use banyan_types::Title;
use uuid::Uuid;

use super::columns::Column;
use super::item::Item;
use super::table::Row;

/// By the digest of the SKU.
#[derive(Default)]
pub(super) struct PriceRows(HashMap<Uuid, First>);

struct First {
    line: i64,
    /// Lets a later row stand without this one, which a dry run never saves and another batch may overtake.
    title: Option<Title>,
    /// The digest of all but its price.
    rest: Uuid,
}

impl PriceRows {
    pub(super) fn narrow(&mut self, mut item: Item, row: &mut Row) -> Item {
        let is_rest = |column| !matches!(column, Column::Sku | Column::Currency | Column::Price(_));
        let rest = row.cells.iter().filter(|(column, cell)| is_rest(*column) && !cell.is_blank());
        let rest: Vec<_> = rest.map(|(_, cell)| &cell.text).collect();
        match self.0.entry(digest(&item.sku)) {
            Entry::Vacant(first) => {
                first.insert(First { line: row.line, title: item.fields.title.clone(), rest: digest(&rest) });
                item
            }
            Entry::Occupied(first) => {
                let first = first.get();
                if !rest.is_empty() && digest(&rest) != first.rest {
                    row.notes.push(format!("only its price was taken, as line {} gives the rest", first.line));
                }
                let prices = take(&mut item.fields.prices);
                let fields = Fields { title: first.title.clone(), prices, ..Fields::default() };
                Item { sku: item.sku, fields, on_hand: None, policy: None, only_adds_price: true }
            }
        }
    }
}
