use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use banyan_catalog_api::{Patched, Product};
use banyan_platform::http::{Caller, IfMatch, Json, List, Paging, Path, Query, Versioned};
use banyan_platform::{Error, Result, Trace};
use banyan_types::Sku;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::edits::{Action, Edit};
use crate::product::ProductDraft;
use crate::{Catalog, store};

pub(crate) fn public() -> OpenApiRouter<Arc<Catalog>> {
    OpenApiRouter::new().routes(routes!(list_products)).routes(routes!(get_product))
}

pub(crate) fn staff() -> OpenApiRouter<Arc<Catalog>> {
    OpenApiRouter::new().routes(routes!(put_product, delete_product))
}

#[derive(Deserialize, IntoParams)]
struct Filter {
    /// Only the variants in this group.
    #[param(inline)]
    group: Option<Sku>,
}

/// List products by SKU
///
/// Only staff see inactive products.
#[utoipa::path(get, path = "/v1/catalog/products", params(Filter, Paging<Sku>),
    responses((status = OK, body = inline(List<Product>))))]
async fn list_products(
    State(catalog): State<Arc<Catalog>>,
    caller: Caller,
    Query(filter): Query<Filter>,
    paging: Paging<Sku>,
) -> Result<Json<List<Product>>> {
    let (group, after) = (filter.group.as_ref(), paging.after.as_ref());
    let (products, is_cut) = store::list(&catalog.db, group, caller.is_staff(), after, paging.fetch()).await?;
    Ok(Json(paging.cut_list(products, is_cut, |product| product.sku.clone())))
}

/// Read a product
///
/// Only staff see an inactive product.
#[utoipa::path(get, path = "/v1/catalog/products/{sku}", responses((status = OK, body = Product)))]
async fn get_product(
    State(catalog): State<Arc<Catalog>>,
    caller: Caller,
    Path(sku): Path<Sku>,
) -> Result<Versioned<Product>> {
    let product = catalog.products.submit(sku).await?.filter(|product| product.active || caller.is_staff());
    product.map(|product| Versioned(product.version, product)).ok_or_else(|| Error::not_found("product"))
}

/// Create or replace a product
#[utoipa::path(put, path = "/v1/catalog/products/{sku}", params(IfMatch),
    responses((status = OK, body = Product), (status = CREATED, body = Product)))]
async fn put_product(
    State(catalog): State<Arc<Catalog>>,
    trace: Trace,
    Path(sku): Path<Sku>,
    if_match: IfMatch,
    Json(draft): Json<ProductDraft>,
) -> Result<(StatusCode, Versioned<Product>)> {
    let action = Action::Put(draft.into_product(sku.clone())?);
    let edited = catalog.edits.submit(trace.with(Edit { sku, if_match, action })).await??;
    let product = edited.product.expect("a product that was put is there");
    Ok((
        if edited.outcome == Patched::Created { StatusCode::CREATED } else { StatusCode::OK },
        Versioned(product.version, product),
    ))
}

/// Delete a product
///
/// Orders keep their own copy of its title and price. Deleting what is not there succeeds.
#[utoipa::path(delete, path = "/v1/catalog/products/{sku}", params(IfMatch), responses((status = NO_CONTENT)))]
async fn delete_product(
    State(catalog): State<Arc<Catalog>>,
    trace: Trace,
    Path(sku): Path<Sku>,
    if_match: IfMatch,
) -> Result<StatusCode> {
    catalog.edits.submit(trace.with(Edit { sku, if_match, action: Action::Delete })).await??;
    Ok(StatusCode::NO_CONTENT)
}
