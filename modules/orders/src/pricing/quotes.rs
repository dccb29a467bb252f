//! Pricing a basket without ordering it.

use std::sync::Arc;

use axum::extract::State;
use banyan_orders_api::{DiscountCode, ShippingMethod};
use banyan_platform::http::Json;
use banyan_platform::{Result, Trace, now};
use banyan_types::Currency;
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{Basket, BasketLine, Destination, Quote, check_size, price};
use crate::{Orders, discounts};

pub(crate) fn public() -> OpenApiRouter<Arc<Orders>> {
    OpenApiRouter::new().routes(routes!(quote))
}

#[derive(Deserialize, ToSchema)]
struct QuoteRequest {
    currency: Currency,
    #[schema(min_items = 1, max_items = 10_000)]
    lines: Vec<BasketLine>,
    /// Without it the quote has no tax and no shipping.
    destination: Option<Destination>,
    /// Without it, the cheapest.
    shipping_method: Option<ShippingMethod>,
    discount_code: Option<DiscountCode>,
}

/// Price a basket
///
/// Nothing is held or promised. Give the quote's total as an order's `expected_total` to be sure of it.
#[utoipa::path(post, path = "/v1/orders/quotes", responses((status = OK, body = Quote)))]
async fn quote(
    State(orders): State<Arc<Orders>>,
    trace: Trace,
    Json(request): Json<QuoteRequest>,
) -> Result<Json<Quote>> {
    let QuoteRequest { currency, lines, destination, shipping_method, discount_code } = request;
    check_size(&lines)?;
    let snapshots = orders.catalog.snapshots(lines.iter().map(|line| (&line.sku, trace)).collect()).await;
    let discount = match discount_code {
        Some(code) => Some(discounts::find(orders.db(), &code).await?.ok_or_else(discounts::unknown)?),
        None => None,
    };
    let (shipping_method, discount) = (shipping_method.as_ref(), discount.as_ref());
    let basket = Basket { currency, lines: &lines, destination, shipping_method, discount };
    price(&basket, &snapshots, orders.settings.tariff(), now()).map(Json)
}
