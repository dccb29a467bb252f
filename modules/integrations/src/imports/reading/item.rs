//! What one row of a plain table asks for.

use std::fmt::Display;
use std::str::FromStr;

use banyan_catalog_api::{Clearable, Fields, Variant};
use banyan_types::{Currency, Sku};
use banyan_warehouse_api::Policy;

use super::columns::Column;
use super::numbers;
use super::table::Row;
use crate::imports::formats::{Cell, Kind};
use crate::imports::job::Options;
use crate::spreadsheet::{is_rounded_code, unguard};

pub(crate) struct Item {
    pub sku: Sku,
    pub fields: Fields,
    pub on_hand: Option<i64>,
    pub policy: Option<Policy>,
    /// An earlier row has the rest of its product.
    pub only_adds_price: bool,
}

impl Item {
    pub(crate) fn has_stock(&self) -> bool {
        self.on_hand.is_some() || self.policy.is_some()
    }

    /// A blank cell clears what a product can do without, and leaves the rest as it is.
    pub(super) fn of(row: &mut Row, options: &Options) -> Result<Self, String> {
        let sku = row.filled(Column::Sku).ok_or("the row has no SKU")?;
        if is_rounded_code(sku.text.trim()) || (sku.kind == Kind::Number && sku.text.len() > 15) {
            return Err("sku: a spreadsheet has rounded it as a number; format the column as text".to_owned());
        }
        let sku = parse(row.code(Column::Sku)).map_err(|why| format!("sku: {why}"))?;
        let mut item = Self { sku, fields: Fields::default(), on_hand: None, policy: None, only_adds_price: false };
        for (column, cell) in &row.cells {
            let Some((name, clearable)) = describe(*column) else { continue };
            if cell.is_blank() {
                item.fields.clear.extend(clearable);
            } else {
                item.take(*column, cell, row, options).map_err(|why| format!("{name}: {why}"))?;
            }
        }
        if item.fields.variant.take_if(|_| row.cell(Column::Options).is_none()).is_some() {
            row.notes.push("its group was left out, as it is set only together with an `options` column".to_owned());
        }
        let order = row.code(Column::PriceOrder).to_uppercase();
        item.fields.prices.sort_by_key(|price| order.find(price.currency().code()).unwrap_or(usize::MAX));
        if let Some(below) = item.on_hand.filter(|on_hand| *on_hand < 0) {
            row.notes.push(format!("a stock of {below} became 0"));
            item.on_hand = Some(0);
        }
        Ok(item)
    }

    fn take(&mut self, column: Column, cell: &Cell, row: &Row, options: &Options) -> Result<(), String> {
        if cell.kind == Kind::Unusable {
            return Err(format!("the cell holds {}", cell.text));
        }
        let (fields, text, mark) = (&mut self.fields, unguard(&cell.text), options.decimal_mark);
        match column {
            Column::Title => fields.title = Some(parse(text)?),
            Column::Description => fields.description = Some(parse(text)?),
            Column::Brand => fields.brand = Some(parse(text)?),
            Column::Category => fields.category = Some(parse(text)?),
            Column::Image => fields.image_url = Some(parse(text)?),
            Column::TaxClass => fields.tax_class = Some(parse(text)?),
            Column::Weight(unit) => fields.weight_grams = Some(numbers::grams(cell, unit, mark)?),
            Column::Active => fields.active = Some(truth(row.code(column))?),
            Column::Stock => self.on_hand = Some(numbers::whole(cell, mark)?),
            Column::Policy => self.policy = Some(parse(&text.to_lowercase())?),
            Column::Group => fields.variant = Some(variant(row)?),
            Column::Options if row.filled(Column::Group).is_none() => return Err("need a group".to_owned()),
            Column::Price(named) => {
                let currency = named.map_or_else(|| currency(row, options), Ok)?;
                let sign = row.price_sign.filter(|_| named.is_none()).map(String::from);
                if let Some(sign) = sign.filter(|sign| !numbers::is_unit_of(currency, sign)) {
                    return Err(format!("the header says {sign}, which is not the sign of {currency}"));
                }
                if fields.prices.iter().any(|price| price.currency() == currency) {
                    return Err(format!("the row has two in {currency}"));
                }
                fields.prices.push(numbers::money(cell, currency, mark)?);
            }
            _ => {}
        }
        Ok(())
    }
}

/// A column's name in messages, and what a blank in it clears.
fn describe(column: Column) -> Option<(&'static str, Option<Clearable>)> {
    Some(match column {
        Column::Sku => ("sku", None),
        Column::Title => ("title", None),
        Column::Price(_) => ("price", None),
        Column::Stock => ("stock", None),
        Column::Policy => ("policy", None),
        Column::Active => ("active", None),
        Column::Options => ("options", None),
        Column::Description => ("description", Some(Clearable::Description)),
        Column::Brand => ("brand", Some(Clearable::Brand)),
        Column::Category => ("category", Some(Clearable::Category)),
        Column::Group => ("group", Some(Clearable::Variant)),
        Column::Image => ("image_url", Some(Clearable::ImageUrl)),
        Column::TaxClass => ("tax_class", Some(Clearable::TaxClass)),
        Column::Weight(_) => ("weight", Some(Clearable::WeightGrams)),
        _ => return None,
    })
}

fn parse<T: FromStr<Err: Display>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|why: T::Err| why.to_string())
}

fn truth(text: &str) -> Result<bool, String> {
    match &*text.to_lowercase() {
        "true" | "yes" | "y" | "1" | "active" => Ok(true),
        "false" | "no" | "n" | "0" | "inactive" => Ok(false),
        _ => Err(format!("`{text}` is neither true nor false")),
    }
}

fn currency(row: &Row, options: &Options) -> Result<Currency, String> {
    match row.code(Column::Currency) {
        "" => options.currency.ok_or_else(|| "has no currency; give one with --currency".to_owned()),
        code => parse(&code.to_uppercase()).map_err(|why| format!("the currency `{code}` {why}")),
    }
}

fn variant(row: &Row) -> Result<Variant, String> {
    let options = row.filled(Column::Options).map(|cell| serde_json::from_str(&cell.text)).transpose();
    let options = options.map_err(|why| format!(r#"its options must be like {{"Size": "M"}}: {why}"#))?;
    Ok(Variant { group: parse(row.code(Column::Group))?, options: options.unwrap_or_default() })
}
