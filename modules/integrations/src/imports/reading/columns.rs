//! What the names in a header mean.

use banyan_types::Currency;

use crate::imports::formats::Cell;
use crate::spreadsheet::unguard_code;

/// Whose export a table is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Layout {
    Plain,
    Shopify,
    WooCommerce,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Column {
    Sku,
    Title,
    Price(Option<Currency>),
    Currency,
    /// Currency codes, in the order that a new product's prices take.
    PriceOrder,
    Stock,
    Policy,
    Description,
    Brand,
    Category,
    Group,
    Options,
    Image,
    TaxClass,
    /// In a unit of that many nanograms.
    Weight(i64),
    Active,
    // The rest are only in other shops' exports, whose rows are rewritten to the columns above.
    OptionName(u8),
    OptionValue(u8),
    VariantImage,
    Status,
    Tracker,
    Backorders,
    Location,
    Id,
    Type,
    Summary,
    SalePrice,
    SaleStart,
    SaleEnd,
    InStock,
}

const GRAM: i64 = 1_000_000_000;

pub(super) struct Header {
    pub layout: Layout,
    pub names: Vec<String>,
    pub columns: Vec<Option<Column>>,
    /// As in `Price (¥)`, where it may stand for several currencies.
    pub price_sign: Option<char>,
}

impl Header {
    pub(super) fn of(names: Vec<String>) -> Self {
        let keys: Vec<_> = names.iter().map(|name| key(name)).collect();
        let has = |any: &[&str]| keys.iter().any(|key| any.contains(&key.as_str()));
        let (layout, meaning): (_, fn(&str) -> _) =
            if has(&["handle", "urlhandle"]) && has(&["variantsku", "variantprice", "option1value"]) {
                (Layout::Shopify, shopify)
            } else if has(&["regularprice", "instock?"]) && has(&["id", "type", "published"]) {
                (Layout::WooCommerce, woocommerce)
            } else {
                (Layout::Plain, plain)
            };
        let mut columns: Vec<Option<Column>> = keys.iter().map(|key| meaning(key.trim_end_matches('?'))).collect();
        if !columns.contains(&Some(Column::Description)) {
            // It stands in only for a description that the file shows to be blank.
            columns.iter_mut().filter(|column| **column == Some(Column::Summary)).for_each(|column| *column = None);
        }
        let price = columns.iter().position(|column| *column == Some(Column::Price(None)));
        let price_sign = price.and_then(|price| keys[price].chars().find(|it| is_currency_sign(*it)));
        Self { layout, names, columns, price_sign }
    }

    pub(super) fn in_cells(cells: &[Cell]) -> Self {
        Self::of(cells.iter().map(|cell| cell.text.trim_start_matches('\u{feff}').trim().to_owned()).collect())
    }

    /// A header names the product and at least one thing about it.
    pub(super) fn score(cells: &[Cell]) -> usize {
        let Self { layout, columns, .. } = Self::in_cells(cells);
        let known = columns.iter().flatten().count();
        if known > 1 && (layout != Layout::Plain || columns.contains(&Some(Column::Sku))) { known } else { 0 }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        if self.columns.contains(&Some(Column::Location)) {
            return Err("this is stock by location; add it up into a table of sku and stock".to_owned());
        }
        for (second, column) in self.columns.iter().enumerate().filter(|(_, column)| column.is_some()) {
            if let Some(first) = self.columns[..second].iter().position(|other| other == column) {
                let (first, second) = (&self.names[first], &self.names[second]);
                return Err(format!("the columns `{first}` and `{second}` mean the same; remove or rename one"));
            }
        }
        Ok(())
    }

    pub(super) fn unknown(&self) -> impl Iterator<Item = &String> {
        self.names.iter().zip(&self.columns).filter(|(name, it)| it.is_none() && !name.is_empty()).map(|(name, _)| name)
    }
}

/// Case, spaces and punctuation do not count.
fn key(name: &str) -> String {
    unguard_code(name)
        .chars()
        .filter(|it| it.is_alphanumeric() || *it == '?' || is_currency_sign(*it))
        .flat_map(char::to_lowercase)
        .collect()
}

fn is_currency_sign(letter: char) -> bool {
    ('\u{20a0}'..='\u{20cf}').contains(&letter) || "$¢£¤¥֏؋৳฿៛﷼＄￠￡￥￦".contains(letter)
}

fn plain(key: &str) -> Option<Column> {
    Some(match key {
        "sku" | "productsku" | "productcode" | "itemcode" | "stockcode" => Column::Sku,
        "title" | "name" | "producttitle" | "productname" => Column::Title,
        "price€" => Column::Price("EUR".parse().ok()),
        "price£" => Column::Price("GBP".parse().ok()),
        _ if matches!(key.trim_matches(is_currency_sign), "price" | "unitprice" | "regularprice") => {
            Column::Price(None)
        }
        "currency" => Column::Currency,
        "priceorder" => Column::PriceOrder,
        "stock" | "onhand" | "quantity" | "qty" | "stockquantity" | "inventory" => Column::Stock,
        "policy" | "stockpolicy" => Column::Policy,
        "description" => Column::Description,
        "brand" | "vendor" => Column::Brand,
        "category" => Column::Category,
        "group" | "variantgroup" => Column::Group,
        "options" | "variantoptions" => Column::Options,
        "image" | "imageurl" => Column::Image,
        "taxclass" => Column::TaxClass,
        "active" | "published" => Column::Active,
        "weightg" | "weightgrams" | "grams" => Column::Weight(GRAM),
        "weightkg" => Column::Weight(1000 * GRAM),
        "weightlb" | "weightlbs" => Column::Weight(453_592_370_000),
        "weightoz" => Column::Weight(28_349_523_125),
        _ => Column::Price(Some(key.strip_prefix("price")?.to_uppercase().parse().ok()?)),
    })
}

fn shopify(key: &str) -> Option<Column> {
    Some(match key {
        "handle" | "urlhandle" => Column::Group,
        "title" => Column::Title,
        "bodyhtml" | "description" => Column::Description,
        "vendor" => Column::Brand,
        "type" => Column::Category,
        "published" | "publishedononlinestore" => Column::Active,
        "status" => Column::Status,
        "variantsku" | "sku" => Column::Sku,
        "variantprice" | "price" => Column::Price(None),
        "variantgrams" | "weightvaluegrams" => Column::Weight(GRAM),
        "variantinventoryqty" | "inventoryquantity" => Column::Stock,
        "variantinventorytracker" | "inventorytracker" => Column::Tracker,
        "variantinventorypolicy" | "continuesellingwhenoutofstock" => Column::Backorders,
        "imagesrc" | "productimageurl" => Column::Image,
        "variantimage" | "variantimageurl" => Column::VariantImage,
        "location" => Column::Location,
        _ => return option(key.strip_prefix("option")?),
    })
}

fn woocommerce(key: &str) -> Option<Column> {
    Some(match key {
        "id" => Column::Id,
        "type" => Column::Type,
        "parent" => Column::Group,
        "shortdescription" => Column::Summary,
        "saleprice" => Column::SalePrice,
        "datesalepricestarts" => Column::SaleStart,
        "datesalepriceends" => Column::SaleEnd,
        "instock" => Column::InStock,
        "backordersallowed" => Column::Backorders,
        "categories" => Column::Category,
        "brands" => Column::Brand,
        "images" => Column::Image,
        _ => return key.strip_prefix("attribute").map_or_else(|| plain(key), option),
    })
}

/// From `1name` or `2value`.
fn option(key: &str) -> Option<Column> {
    let (number, part) = key.split_at(key.find(char::is_alphabetic)?);
    match part {
        "name" => number.parse().ok().map(Column::OptionName),
        "value" | "values" => number.parse().ok().map(Column::OptionValue),
        _ => None,
    }
}
