//! What crawlers read. Each document is sent a page of rows at a time, and between pages it holds
//! no connection, so a slow reader costs one page of memory.

mod links;
mod merchant;
mod sitemap;
mod xml;

use std::sync::Arc;

use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::Storefront;

pub(crate) fn routes() -> OpenApiRouter<Arc<Storefront>> {
    OpenApiRouter::new().routes(routes!(sitemap::read_sitemap)).routes(routes!(merchant::read_merchant_feed))
}
