//! The sitemap, by the protocol at sitemaps.org.

use std::sync::Arc;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use banyan_platform::Result;
use banyan_platform::db::Db;
use banyan_platform::http::Query;
use banyan_types::Sku;
use futures_util::stream;
use serde::Deserialize;
use utoipa::IntoParams;

use super::links::{Links, encoded};
use super::xml::{document, element};
use crate::Storefront;

const NAMESPACE: &str = "http://www.sitemaps.org/schemas/sitemap/0.9";
/// The protocol allows 50,000 URLs, and one is the home page.
const MOST_PRODUCTS: i64 = 49_999;
const LONGEST_URL: usize = 2_048;
/// Leaves a part room to grow between the reading of the index and its own.
const PART_PRODUCTS: i64 = 40_000;
const PAGE: i64 = 2_000;

/// A part of the sitemap, as its index names it.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Part {
    /// Only SKUs after this one.
    #[param(inline)]
    after: Option<Sku>,
    /// Only SKUs up to this one.
    #[param(inline)]
    through: Option<Sku>,
}

/// Read the sitemap
///
/// Past 50,000 URLs it is an index of parts.
#[utoipa::path(get, path = "/sitemap.xml", params(Part),
    responses((status = OK, body = String, content_type = "application/xml")))]
pub(super) async fn read_sitemap(
    State(storefront): State<Arc<Storefront>>,
    Query(part): Query<Part>,
    headers: HeaderMap,
) -> Result<Response> {
    let (db, links) = (storefront.db.clone(), Links::new(&storefront.settings, &headers)?);
    let is_whole = part.after.is_none() && part.through.is_none();
    let is_too_large = is_whole && sku_beyond(&db, "", MOST_PRODUCTS).await?.is_some();
    Ok(if is_too_large { index(db, links) } else { urls(db, links, part) })
}

fn index(db: Db, links: Links) -> Response {
    let parts = stream::try_unfold(Some(String::new()), move |after| {
        let (db, links) = (db.clone(), links.clone());
        async move {
            let Some(after) = after else { return Ok(None) };
            let through = sku_beyond(&db, &after, PART_PRODUCTS - 1).await?;
            let bounds = [("after", after.as_str()), ("through", through.as_deref().unwrap_or_default())];
            let bounds = bounds.iter().filter(|(_, sku)| !sku.is_empty());
            let query: Vec<_> = bounds.map(|(name, sku)| format!("{name}={}", encoded(sku))).collect();
            Ok(Some((entry("sitemap", &format!("{}/sitemap.xml?{}", links.base, query.join("&"))), through)))
        }
    });
    document(&format!("<sitemapindex xmlns=\"{NAMESPACE}\">"), parts, "</sitemapindex>\n")
}

fn urls(db: Db, links: Links, Part { after, through }: Part) -> Response {
    // A sitemap must hold a URL, even when there is nothing to sell.
    let opening = format!("<urlset xmlns=\"{NAMESPACE}\">\n{}", entry("url", &links.home()));
    let start = (after.as_deref().unwrap_or_default().to_owned(), MOST_PRODUCTS);
    let pages = stream::try_unfold(start, move |(after, room)| {
        let (db, links, through) = (db.clone(), links.clone(), through.clone());
        async move {
            let mut skus = skus(&db, &after, 0, room.min(PAGE)).await?;
            skus.retain(|sku| through.as_deref().is_none_or(|through| sku.as_str() <= through));
            let urls = skus.iter().map(|sku| links.product(sku)).filter(|url| url.len() <= LONGEST_URL);
            let xml: String = urls.map(|url| entry("url", &url)).collect();
            Ok(skus.pop().map(|last| (xml, (last, room - room.min(PAGE)))))
        }
    });
    document(opening.trim_end(), pages, "</urlset>\n")
}

fn entry(name: &str, url: &str) -> String {
    let mut xml = format!("<{name}>");
    element(&mut xml, "loc", url);
    xml + "</" + name + ">\n"
}

async fn sku_beyond(db: &Db, after: &str, skipped: i64) -> Result<Option<String>> {
    Ok(skus(db, after, skipped, 1).await?.pop())
}

async fn skus(db: &Db, after: &str, skipped: i64, limit: i64) -> Result<Vec<String>> {
    let skus = sqlx::query_scalar!(
        "SELECT sku FROM listings WHERE sku > $1 AND nth = 1 ORDER BY sku OFFSET $2 LIMIT $3",
        after,
        skipped,
        limit
    );
    Ok(skus.fetch_all(db).await?)
}
