//! What a file's rows mean. It is read twice: a survey finds whatever makes the whole of it
//! unusable before anything is changed, and learns what single rows cannot tell.

mod columns;
mod item;
mod numbers;
mod price_rows;
mod shopify;
mod table;
#[cfg(test)]
mod tests;
mod woocommerce;

use std::collections::{HashMap, HashSet};
use std::io::Read;

use banyan_platform::Result;
use banyan_platform::http::digest;
use banyan_warehouse_api::Policy;
use uuid::Uuid;

use self::columns::{Column, Layout};
pub(crate) use self::item::Item;
use self::price_rows::PriceRows;
use self::shopify::Shopify;
use self::table::{Outline, Row, TOO_MANY_CELLS};
use self::woocommerce::WooCommerce;
use super::formats::{Cell, unreadable};
use super::job::Options;

const MAX_ROWS: i64 = 5_000_000;
const BATCH_ROWS: usize = 1_000;
const BATCH_BYTES: usize = 2 << 20;

pub(super) struct Entry {
    pub line: i64,
    pub sku: Option<String>,
    /// What to do, or why not. `None` if there are only notes.
    pub item: Option<Result<Item, String>>,
    pub notes: Vec<String>,
}

#[derive(Default)]
pub(super) struct Batch {
    pub entries: Vec<Entry>,
    /// How many rows of the file are done once this batch is.
    pub done_rows: i64,
    bytes: usize,
}

impl Batch {
    pub(super) fn items(&self) -> impl Iterator<Item = &Item> {
        self.entries.iter().filter_map(|entry| entry.item.as_ref()?.as_ref().ok())
    }
}

pub(super) struct Survey {
    pub rows: i64,
    options: Options,
    outline: Outline,
    /// How many empty cells every row has beyond the header. A row with more has been split wrongly.
    usual_excess: usize,
    /// Only if the rows name several currencies.
    price_rows: Option<PriceRows>,
    woocommerce: WooCommerce,
}

impl Survey {
    pub(super) fn of(file: impl Read, mut options: Options) -> Result<Self> {
        let (mut rows, mut usual_excess, mut marks) = (0, usize::MAX, HashSet::new());
        let (mut currencies, mut woocommerce) = (HashSet::new(), WooCommerce::default());
        let outline = table::read(file, options.sheet.as_deref(), |row| {
            rows += 1;
            if rows > MAX_ROWS {
                return Err(unreadable(format!("the file has over {MAX_ROWS} rows; split it")));
            }
            if row.fault.is_none() {
                let has_price = row.filled(Column::Price(None)).is_some();
                if has_price && options.currency.is_none() && row.cell(Column::Currency).is_none() {
                    let line = row.line;
                    return Err(unreadable(format!(
                        "line {line}: the price has no currency; give one with --currency"
                    )));
                }
                if currencies.len() < 2 {
                    currencies.insert(row.code(Column::Currency).to_uppercase());
                }
                usual_excess = usual_excess.min(row.excess);
                let prices = row.cells.iter().filter(|(column, _)| matches!(column, Column::Price(_)));
                marks.extend(prices.filter_map(|(_, cell)| numbers::mark_shown_by(cell)));
            }
            if row.layout == Layout::WooCommerce {
                woocommerce.remember(row);
            }
            Ok(())
        })?;
        options.decimal_mark = options.decimal_mark.or(marks.iter().next().copied().filter(|_| marks.len() == 1));
        let price_rows = (currencies.len() > 1).then(PriceRows::default);
        Ok(Self { rows, options, outline, usual_excess, price_rows, woocommerce })
    }

    /// Gives the rows after the first `done_rows`, in at least one batch.
    pub(super) fn read(
        mut self,
        file: impl Read,
        done_rows: i64,
        mut send: impl FnMut(Batch) -> Result<()>,
    ) -> Result<()> {
        let (mut batch, mut rows) = (Batch::default(), 0);
        let (mut shopify, mut seen, mut price_rows) = (Shopify::default(), Seen::default(), self.price_rows.take());
        batch.entries.extend(self.unknown_columns().filter(|_| done_rows == 0));
        table::read(file, self.options.sheet.as_deref(), |mut row| {
            rows += 1;
            if row.excess > self.usual_excess {
                row.fault = Some(TOO_MANY_CELLS.to_owned());
            }
            let is_product = match row.layout {
                Layout::Plain => true,
                Layout::Shopify => shopify.rewrite(&mut row, &seen),
                Layout::WooCommerce => self.woocommerce.rewrite(&mut row),
            };
            if !is_product && row.fault.is_none() {
                return Ok(());
            }
            if let Some(first) = seen.add(&row) {
                row.fault.get_or_insert(format!("this SKU is on line {first} already"));
            }
            let bytes: usize = row.cells.iter().map(|(_, cell)| cell.text.len()).sum();
            let entry = self.entry(row, price_rows.as_mut());
            if rows > done_rows {
                batch.bytes += bytes;
                batch.entries.push(entry);
            }
            if batch.entries.len() >= BATCH_ROWS || batch.bytes >= BATCH_BYTES {
                send(Batch { done_rows: rows, ..std::mem::take(&mut batch) })?;
            }
            Ok(())
        })?;
        send(Batch { done_rows: rows, ..batch })
    }

    fn entry(&self, mut row: Row, price_rows: Option<&mut PriceRows>) -> Entry {
        let mut item = row.fault.take().map_or_else(|| Item::of(&mut row, &self.options), Err);
        if let Some(price_rows) = price_rows {
            item = item.map(|item| price_rows.narrow(item, &mut row));
        }
        let sku = row.filled(Column::Sku).map(|_| row.code(Column::Sku).to_owned());
        let notes = row.doubt.into_iter().chain(row.notes.into_iter().filter(|_| item.is_ok())).collect();
        Entry { line: row.line, sku, item: Some(item), notes }
    }

    fn unknown_columns(&self) -> Option<Entry> {
        let names: Vec<_> = self.outline.unknown_columns.iter().map(String::as_str).collect();
        let notes = vec![format!("these columns are not imported: {}", names.join(", "))];
        (!names.is_empty()).then_some(Entry { line: self.outline.header_line, sku: None, item: None, notes })
    }
}

/// The line on which each SKU first stood, by a digest, so that a row costs the same few bytes whatever it holds.
#[derive(Default)]
struct Seen(HashMap<Uuid, u32>);

impl Seen {
    /// A table with a column for the currency may have a row for each.
    fn key(row: &Row) -> Option<Uuid> {
        row.filled(Column::Sku).map(|_| digest(&(row.code(Column::Sku), row.code(Column::Currency).to_uppercase())))
    }

    fn line_of(&self, row: &Row) -> Option<u32> {
        self.0.get(&Self::key(row)?).copied()
    }

    /// Gives the earlier line if there is one.
    fn add(&mut self, row: &Row) -> Option<u32> {
        let line = row.line.try_into().unwrap_or(u32::MAX);
        Some(*self.0.entry(Self::key(row)?).or_insert(line)).filter(|first| *first != line)
    }
}

fn stock_policy(is_tracked: bool, takes_backorders: bool) -> Cell {
    let policy = match (is_tracked, takes_backorders) {
        (false, _) => Policy::Untracked,
        (true, false) => Policy::Tracked,
        (true, true) => Policy::Backordered,
    };
    Cell::text(policy.as_str())
}
