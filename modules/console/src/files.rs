//! The files in `web/`, built into the binary as they are written.

use std::collections::BTreeMap;

use axum::Json;
use axum::http::header;
use axum::response::{Html, IntoResponse, Response};
use iso_currency::Currency;

macro_rules! embed {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../web/", $name)))),*] };
}

const FILES: &[(&str, &str)] = embed![
    "api.js",
    "dialog.js",
    "dom.js",
    "format.js",
    "icon.svg",
    "live.js",
    "main.js",
    "pages/diagram.js",
    "pages/events.js",
    "pages/extraction.js",
    "pages/imports.js",
    "pages/layout.js",
    "pages/map.js",
    "pages/order.js",
    "pages/orders.js",
    "pages/product.js",
    "pages/products.js",
    "pages/returns.js",
    "styles/frame.css",
    "styles/map.css",
    "styles/widgets.css",
    "system.js",
    "widgets.js",
];

pub(crate) fn get(path: &str) -> Option<Response> {
    let name = match path.strip_prefix("/console/") {
        None => return Some(Html(include_str!("../web/index.html")).into_response()),
        Some("currencies.json") => return Some(Json(decimals()).into_response()),
        Some(name) => name,
    };
    let (_, text) = FILES.iter().find(|(file, _)| *file == name)?;
    let kind = match name.rsplit_once('.')?.1 {
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Some(([(header::CONTENT_TYPE, kind)], *text).into_response())
}

/// Amounts are in ISO 4217's minor units. A browser's own table differs for some, such as IQD.
fn decimals() -> BTreeMap<&'static str, u16> {
    let currencies = (0..1000).filter_map(Currency::from_numeric);
    currencies.filter_map(|currency| Some((currency.code(), currency.exponent()?))).collect()
}
