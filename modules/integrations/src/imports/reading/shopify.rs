//! Shopify's export: the first row of a handle describes the product, and each row may add a
//! variant, a picture or both.

use banyan_platform::http::digest;

use super::columns::Column;
use super::table::Row;
use super::{Seen, stock_policy};
use crate::imports::formats::Cell;

#[derive(Default)]
pub(super) struct Shopify {
    product: Option<Row>,
}

impl Shopify {
    /// Rewrites a variant as a plain row. False for a row that only adds a picture.
    pub(super) fn rewrite(&mut self, row: &mut Row, seen: &Seen) -> bool {
        use Column::{Active, Brand, Category, Description, Group, Image, OptionName, Status, Title};
        let of_product =
            |column| matches!(column, Title | Description | Brand | Category | Active | Status | OptionName(_));
        let is_variant = [Column::Sku, Column::Price(None), Column::Stock, Column::OptionValue(1)]
            .into_iter()
            .any(|column| row.filled(column).is_some());
        match self.product.as_ref().filter(|product| product.code(Group) == row.code(Group)) {
            Some(product) => {
                // A later row's picture is one more of the product, and not of that variant.
                row.remove(Image);
                row.inherit(product, |column| of_product(column) || column == Image);
            }
            None if row.cell(Title).is_some_and(Cell::is_blank) && is_variant => {
                row.fault = Some("this variant is not below the row that has its handle and title".to_owned());
            }
            None => self.product = Some(row.clone()),
        }
        if !is_variant {
            return false;
        }
        if let Some(picture) = row.filled(Column::VariantImage).cloned() {
            row.set(Image, picture);
        }
        if row.filled(Status).is_some() && (row.filled(Active).is_none() || !row.is(Status, &["active"])) {
            row.set(Active, Cell::text(row.is(Status, &["active"]).to_string()));
        }
        choose_policy(row);
        give_sku(row, seen);
        if !row.has_option_columns() {
            row.remove(Group);
        } else if row.options().all(|option| option == ("Title", "Default Title")) {
            row.set(Group, Cell::default());
        } else {
            row.set(Column::Options, row.options_cell());
        }
        true
    }
}

fn choose_policy(row: &mut Row) {
    let takes_backorders = row.cell(Column::Backorders).map(|_| row.is(Column::Backorders, &["continue", "true"]));
    match (row.cell(Column::Tracker).map(|tracker| !tracker.is_blank()), takes_backorders) {
        (None, None) => {}
        (Some(false), _) => row.set(Column::Policy, stock_policy(false, false)),
        (Some(true), Some(takes_backorders)) => row.set(Column::Policy, stock_policy(true, takes_backorders)),
        _ => row.notes.push("its stock policy stays, as that takes both the inventory tracker and policy".to_owned()),
    }
}

/// Shopify needs no SKU and lets variants share one. The first keeps it; the others are named by
/// their handle and options, which Shopify does keep apart.
fn give_sku(row: &mut Row, seen: &Seen) {
    let why = match (row.code(Column::Sku), seen.line_of(row)) {
        _ if row.code(Column::Group).is_empty() => return,
        ("", _) => "it has no SKU".to_owned(),
        (sku, Some(line)) => format!("its SKU `{sku}` is on line {line} too"),
        (_, None) => return,
    };
    let values = row.options().map(|(_, value)| value).filter(|value| *value != "Default Title");
    let parts: Vec<_> = [row.code(Column::Group)].into_iter().chain(values).collect();
    let (mut sku, mark) = (parts.join("-").replace(char::is_whitespace, "-"), digest(&parts).as_fields().0);
    row.set(Column::Sku, Cell::text(&sku));
    if sku.chars().count() > 255 || seen.line_of(row).is_some() {
        sku = format!("{}-{mark:08x}", sku.chars().take(246).collect::<String>());
        row.set(Column::Sku, Cell::text(&sku));
    }
    row.notes.push(format!("{why}, so it is `{sku}`"));
}
