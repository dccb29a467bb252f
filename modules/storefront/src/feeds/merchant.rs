//! The product feed of Google Merchant Center, in RSS 2.0.

use std::sync::Arc;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use banyan_platform::Result;
use banyan_platform::db::Db;
use banyan_platform::http::Query;
use banyan_types::Currency;
use futures_util::stream;
use serde::Deserialize;
use utoipa::IntoParams;

use super::links::Links;
use super::xml::{document, element};
use crate::Storefront;
use crate::card::Card;

/// The options that Google knows, by the names that shops give them.
const OPTIONS: [(&str, &[&str]); 4] = [
    ("g:color", &["color", "colour"]),
    ("g:size", &["size"]),
    ("g:material", &["material"]),
    ("g:pattern", &["pattern"]),
];

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Market {
    /// Only products priced in it. Without it, each product has its first price.
    #[param(inline)]
    currency: Option<Currency>,
}

/// Read the Google Merchant feed
#[utoipa::path(get, path = "/feeds/google.xml", params(Market),
    responses((status = OK, body = String, content_type = "application/xml")))]
pub(super) async fn read_merchant_feed(
    State(storefront): State<Arc<Storefront>>,
    Query(Market { currency }): Query<Market>,
    headers: HeaderMap,
) -> Result<Response> {
    let links = Links::new(&storefront.settings, &headers)?;
    let mut opening = r#"<rss version="2.0" xmlns:g="http://base.google.com/ns/1.0"><channel>"#.to_owned();
    element(&mut opening, "title", "Products");
    element(&mut opening, "link", &links.home());
    element(&mut opening, "description", "What is in stock");
    let pages =
        stream::try_unfold(String::new(), move |after| page(storefront.db.clone(), links.clone(), currency, after));
    Ok(document(&opening, pages, "</channel></rss>\n"))
}

/// The items after a SKU, and the SKU to go on from.
async fn page(db: Db, links: Links, currency: Option<Currency>, after: String) -> Result<Option<(String, String)>> {
    let rows = sqlx::query!(
        r#"SELECT sku, card AS "card!", left(description, 5000) AS description
           FROM (SELECT sku FROM listings WHERE sku > $1 AND nth = 1 ORDER BY sku LIMIT 500) AS shown
           JOIN products USING (sku) ORDER BY sku"#,
        after
    );
    let mut rows = rows.fetch_all(&db).await?;
    let mut xml = String::new();
    for row in &rows {
        item(&mut xml, &serde_json::from_str(&row.card)?, row.description.as_deref(), currency, &links);
    }
    Ok(rows.pop().map(|last| (xml, last.sku)))
}

fn item(xml: &mut String, card: &Card, description: Option<&str>, currency: Option<Currency>, links: &Links) {
    let Some(price) = card.prices.iter().find(|price| currency.is_none_or(|it| it == price.currency())) else { return };
    xml.push_str("<item>");
    let mut field = |name, text: Option<&str>| {
        text.into_iter().filter(|text| !text.trim().is_empty()).for_each(|text| element(xml, name, text));
    };
    field("g:id", Some(&card.sku));
    field("title", Some(&card.title.chars().take(150).collect::<String>()));
    field("description", description.filter(|text| !text.trim().is_empty()).or(Some(&card.title)));
    field("link", Some(&links.product(&card.sku)));
    field("g:image_link", card.image_url.as_deref());
    field("g:price", Some(&price.to_string()));
    field("g:availability", Some("in_stock"));
    field("g:brand", card.brand.as_deref());
    field("g:product_type", card.category.as_deref());
    field("g:shipping_weight", card.weight_grams.map(|grams| format!("{grams} g")).as_deref());
    field("g:item_group_id", card.group());
    for (attribute, names) in OPTIONS {
        let mut options = card.variant.iter().flat_map(|variant| &variant.options);
        field(attribute, options.find(|(name, _)| names.contains(&&*name.to_lowercase())).map(|(_, value)| &**value));
    }
    xml.push_str("</item>\n");
}
