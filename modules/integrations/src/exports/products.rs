//! Products in the plain table that an import reads.

use std::collections::{BTreeSet, VecDeque};

use banyan_catalog_api::Product;
use banyan_platform::db::{column, json};
use banyan_platform::{Error, Result, Trace};
use banyan_warehouse_api::Stock;

use super::sheet::{Sheet, amount, optional};
use super::{Pages, Sources};

type Column = (&'static str, fn(&Product, Option<&Stock>) -> String);

const COLUMNS: [Column; 14] = [
    ("sku", |product, _| product.sku.to_string()),
    ("title", |product, _| product.title.to_string()),
    ("description", |product, _| optional(product.description.as_ref())),
    ("brand", |product, _| optional(product.brand.as_ref())),
    ("category", |product, _| optional(product.category.as_ref())),
    ("group", |product, _| optional(product.variant.as_ref().map(|variant| &variant.group))),
    ("options", |product, _| optional(product.variant.as_ref().map(|variant| json(&variant.options)))),
    ("image_url", |product, _| optional(product.image_url.as_ref())),
    ("tax_class", |product, _| optional(product.tax_class.as_ref())),
    ("weight_grams", |product, _| optional(product.weight_grams)),
    ("active", |product, _| product.active.to_string()),
    ("stock", |_, stock| optional(stock.map(|stock| stock.on_hand))),
    ("policy", |_, stock| optional(stock.map(|stock| stock.policy))),
    ("price_order", |product, _| column(&product.prices, |price| price.currency().code()).join(" ")),
];

pub(super) async fn write(mut sheet: Sheet, Sources { catalog, warehouse, .. }: Sources, trace: Trace) -> Result<()> {
    let products = || Pages::by(|product: &Product| product.sku.clone(), trace);

    // The header has a column for each currency, so they must all be known first.
    let (mut pages, mut currencies) = (products(), BTreeSet::new());
    while let Some(page) = pages.next(|scan| catalog.products(scan)).await? {
        currencies.extend(page.iter().flat_map(|product| &product.prices).map(|price| price.currency().code()));
        sheet.flush().await?;
    }
    let names = COLUMNS.iter().map(|(name, _)| (*name).to_owned());
    sheet.row(names.chain(currencies.iter().map(|code| format!("price_{code}"))))?;

    // Both modules list by SKU, so the stock is read alongside.
    let (mut pages, mut shelves) = (products(), Pages::by(|stock: &Stock| stock.sku.clone(), trace));
    let (mut ahead, mut has_more) = (VecDeque::<Stock>::new(), true);
    while let Some(page) = pages.next(|scan| catalog.products(scan)).await? {
        for product in &page {
            while ahead.front().map_or(has_more, |stock| stock.sku < product.sku) {
                if ahead.pop_front().is_none() {
                    ahead = shelves.next(|scan| warehouse.stock(scan)).await?.unwrap_or_default().into();
                    has_more = !ahead.is_empty();
                }
            }
            sheet.row(cells(product, ahead.front().filter(|stock| stock.sku == product.sku), &currencies)?)?;
        }
        sheet.flush().await?;
    }
    sheet.flush().await
}

fn cells(product: &Product, stock: Option<&Stock>, currencies: &BTreeSet<&str>) -> Result<Vec<String>> {
    if product.prices.iter().any(|price| !currencies.contains(price.currency().code())) {
        return Err(Error::conflict("a currency came into use during the export; export again"));
    }
    let price = |code: &&str| product.prices.iter().find(|price| price.currency().code() == *code).copied().map(amount);
    Ok(COLUMNS.iter().map(|(_, cell)| cell(product, stock)).chain(currencies.iter().map(price).map(optional)).collect())
}
