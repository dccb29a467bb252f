//! WooCommerce's export: a row is a simple product, a variable one that only describes its
//! variations, or a variation that names its parent, anywhere in the file.

use std::collections::HashMap;
use std::sync::Arc;

use super::columns::Column;
use super::stock_policy;
use super::table::Row;
use crate::imports::formats::Cell;

#[derive(Default)]
pub(super) struct WooCommerce {
    /// By SKU, and by `id:` and their id.
    parents: HashMap<String, Arc<Row>>,
}

impl WooCommerce {
    pub(super) fn remember(&mut self, row: Row) {
        if is_of_type(&row, "variable") {
            let names = [row.code(Column::Sku).to_owned(), format!("id:{}", row.code(Column::Id))];
            let row = Arc::new(row);
            self.parents.extend(names.into_iter().filter(|name| !name.is_empty()).map(|name| (name, Arc::clone(&row))));
        }
    }

    /// Rewrites a product or a variation as a plain row. False for a variable product.
    pub(super) fn rewrite(&self, row: &mut Row) -> bool {
        if is_of_type(row, "variable") {
            return false;
        }
        if let Some(kind) = ["grouped", "external"].into_iter().find(|kind| is_of_type(row, kind)) {
            row.fault = Some(format!("the type `{kind}` only points to other products, and cannot be ordered"));
        }
        if row.filled(Column::Sku).is_none() && row.filled(Column::Id).is_some() {
            let sku = sku_of(row);
            row.notes.push(format!("it has no SKU, so it is `{sku}`"));
            row.set(Column::Sku, Cell::text(sku));
        }
        self.join_parent(row);
        if let (None, Some(summary)) = (row.filled(Column::Description), row.filled(Column::Summary)) {
            row.set(Column::Description, summary.clone());
        }
        if row.is(Column::Active, &["-1", "2"]) {
            row.set(Column::Active, Cell::text("false"));
        }
        for (column, cell) in &mut row.cells {
            match column {
                Column::Category | Column::Brand | Column::Image => cell.text = first_of(&cell.text),
                Column::Description => cell.text = cell.text.replace("\\n", "\n").replace("\\\n", "\\n"),
                _ => {}
            }
        }
        choose_price(row);
        choose_policy(row);
        true
    }

    fn join_parent(&self, row: &mut Row) {
        use Column::{Active, Brand, Category, Description, Group, Image, Summary, TaxClass, Weight};
        if row.filled(Group).is_none() {
            return;
        }
        let inherits_tax = row.is(TaxClass, &["parent"]);
        if inherits_tax {
            row.remove(TaxClass);
        }
        let is_inherited = |column| matches!(column, Description | Summary | Brand | Category | Image | Weight(_));
        if let Some(parent) = self.parents.get(row.code(Group)) {
            row.inherit(parent, |column| is_inherited(column) || (column == TaxClass && inherits_tax));
            row.set(Group, Cell::text(sku_of(parent)));
            if parent.is(Active, &["0", "-1", "2", "false"]) {
                row.set(Active, Cell::text("false"));
            }
        } else {
            // Its blanks stand for the parent's values, which this file does not have.
            row.cells.retain(|(column, cell)| !(is_inherited(*column) && cell.is_blank()));
        }
        if row.has_option_columns() {
            row.set(Column::Options, row.options_cell());
        } else {
            row.remove(Group);
        }
    }
}

fn is_of_type(row: &Row, kind: &str) -> bool {
    row.code(Column::Type).split(',').any(|each| each.trim().eq_ignore_ascii_case(kind))
}

fn sku_of(row: &Row) -> String {
    row.filled(Column::Sku).map_or_else(|| format!("woo-{}", row.code(Column::Id)), |sku| sku.text.clone())
}

/// Of a list with commas, in which `\,` is a comma of the text.
fn first_of(list: &str) -> String {
    let end = list.match_indices(',').map(|(at, _)| at).find(|at| !list[..*at].ends_with('\\'));
    list[..end.unwrap_or(list.len())].replace("\\,", ",")
}

/// A product has one price, and nothing here would end a sale on its date.
fn choose_price(row: &mut Row) {
    let Some(sale) = row.filled(Column::SalePrice).cloned() else { return };
    if row.filled(Column::SaleStart).or(row.filled(Column::SaleEnd)).is_some() {
        row.notes.push("its sale has dates, so the regular price was taken".to_owned());
    } else {
        row.notes.push("it is on sale, so the sale price was taken".to_owned());
        row.set(Column::Price(None), sale);
    }
}

fn choose_policy(row: &mut Row) {
    if row.is(Column::Stock, &["parent"]) {
        row.notes.push("it shares its parent's stock, which variants cannot; set its own".to_owned());
        return row.remove(Column::Stock);
    }
    let is_counted = row.filled(Column::Stock).is_some();
    if is_counted && row.cell(Column::Backorders).is_some() {
        row.set(Column::Policy, stock_policy(true, row.is(Column::Backorders, &["1", "notify"])));
    } else if !is_counted && row.is(Column::InStock, &["0", "false"]) {
        row.set(Column::Stock, Cell::text("0"));
        row.set(Column::Policy, stock_policy(true, false));
    } else if !is_counted && row.cell(Column::Stock).and(row.filled(Column::InStock)).is_some() {
        let is_backordered = row.is(Column::InStock, &["backorder"]);
        row.set(Column::Policy, stock_policy(is_backordered, is_backordered));
    }
}
