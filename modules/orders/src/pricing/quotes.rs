//! Pricing a basket without ordering it.

use std::sync::Arc;

use axum::extract::State;
use banyan_orders_api::{DiscountCode, ShippingMethod};
use banyan_platform::http::Json;
use banyan_platform::{Error, Result, Trace, Wiring, now};
use banyan_types::Currency;
use serde::Deserialize;
use tokio::sync::Semaphore;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{Basket, BasketLine, Destination, MAX_LINES, Quote, check_size, price};
use crate::{Orders, discounts};

/// Quotes share the catalog's queue with checkouts, so this is the most that they can put in front of one.
const LINES_AT_ONCE: usize = 2 * MAX_LINES;

pub(crate) fn public(wiring: &mut Wiring, orders: Arc<Orders>) -> OpenApiRouter {
    let room = Arc::new(Semaphore::new(LINES_AT_ONCE));
    wiring.lesser("quotes").guard(OpenApiRouter::new().routes(routes!(quote)).with_state(Quotes { orders, room }))
}

#[derive(Clone)]
struct Quotes {
    orders: Arc<Orders>,
    room: Arc<Semaphore>,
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
    State(Quotes { orders, room }): State<Quotes>,
    trace: Trace,
    Json(request): Json<QuoteRequest>,
) -> Result<Json<Quote>> {
    check_size(&request.lines)?;
    let place = room.try_acquire_many_owned(request.lines.len().try_into().unwrap_or(u32::MAX));
    let place = place.map_err(|_| Error::unavailable("too many quotes are being priced; try again shortly"))?;
    // The catalog goes on with a lookup whose caller has left, so the place must outlast the request too.
    let priced = tokio::spawn(async move {
        let _place = place;
        price_request(&orders, request, trace).await
    });
    priced.await.map_err(Error::fault)?.map(Json)
}

async fn price_request(orders: &Orders, request: QuoteRequest, trace: Trace) -> Result<Quote> {
    let QuoteRequest { currency, lines, destination, shipping_method, discount_code } = request;
    let snapshots = orders.catalog.snapshots(lines.iter().map(|line| (&line.sku, trace)).collect()).await;
    let discount = match discount_code {
        Some(code) => Some(discounts::find(orders.db(), &code).await?.ok_or_else(discounts::unknown)?),
        None => None,
    };
    let (shipping_method, discount) = (shipping_method.as_ref(), discount.as_ref());
    let basket =
        Basket { currency, lines: &lines, destination, destination_field: "destination", shipping_method, discount };
    price(&basket, &snapshots, orders.settings.tariff(), now())
}
