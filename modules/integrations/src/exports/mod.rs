//! Products and orders as CSV, written a page at a time as the client reads.

mod orders;
mod products;
mod sheet;

use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use banyan_catalog_api::CatalogApi;
use banyan_orders_api::OrdersApi;
use banyan_platform::api::{Answers, Batch, Scan, only};
use banyan_platform::http::Access;
use banyan_platform::{Result, Trace, Wiring};
use banyan_warehouse_api::WarehouseApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

const PAGE: u16 = 500;

#[derive(Clone)]
struct Sources {
    catalog: Arc<dyn CatalogApi>,
    warehouse: Arc<dyn WarehouseApi>,
    orders: Arc<dyn OrdersApi>,
}

pub(crate) fn wire(wiring: &mut Wiring) -> anyhow::Result<()> {
    let sources = Sources { catalog: wiring.calls()?, warehouse: wiring.calls()?, orders: wiring.calls()? };
    let routes = OpenApiRouter::new().routes(routes!(export_products)).routes(routes!(export_orders));
    let routes = wiring.lesser("exports").guard(routes.with_state(sources));
    wiring.routes(Access::Staff, routes);
    Ok(())
}

/// Export every product, with its prices and stock
///
/// The file can be imported again.
#[utoipa::path(get, path = "/v1/integrations/exports/products",
    responses((status = OK, body = String, content_type = "text/csv")))]
async fn export_products(State(sources): State<Sources>, trace: Trace) -> Result<Response> {
    sheet::download("products", move |sheet| products::write(sheet, sources, trace)).await
}

/// Export every order, oldest first, with a row for each of its lines
#[utoipa::path(get, path = "/v1/integrations/exports/orders",
    responses((status = OK, body = String, content_type = "text/csv")))]
async fn export_orders(State(sources): State<Sources>, trace: Trace) -> Result<Response> {
    sheet::download("orders", move |sheet| orders::write(sheet, sources, trace)).await
}

/// Walks through all that a module has.
struct Pages<K, T> {
    trace: Trace,
    key: fn(&T) -> K,
    after: Option<K>,
}

impl<K: Clone, T> Pages<K, T> {
    fn by(key: fn(&T) -> K, trace: Trace) -> Self {
        Self { trace, key, after: None }
    }

    async fn next<F>(&mut self, scan: impl FnOnce(Batch<Scan<K>>) -> F) -> Result<Option<Vec<T>>>
    where
        F: Future<Output = Answers<Vec<T>>>,
    {
        let page = only(scan(vec![self.trace.with(Scan { after: self.after.clone(), limit: PAGE })]).await).done()?;
        let Some(last) = page.last() else { return Ok(None) };
        self.after = Some((self.key)(last));
        Ok(Some(page))
    }
}
