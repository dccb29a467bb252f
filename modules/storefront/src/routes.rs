use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::Response;
use banyan_platform::Result;
use banyan_platform::http::{Paging, Path, Query};
use banyan_types::Sku;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::Storefront;
use crate::browse::{Detail, Listing, Place};
use crate::cache::Page;
use crate::filter::Browse;

pub(crate) fn public() -> OpenApiRouter<Arc<Storefront>> {
    OpenApiRouter::new().routes(routes!(browse_products)).routes(routes!(show_product))
}

/// Browse what can be bought
///
/// Only products that are active, priced and in stock.
#[utoipa::path(get, path = "/v1/storefront/products", params(Browse, Paging<Place>),
    responses((status = OK, body = Listing), (status = NOT_MODIFIED)))]
async fn browse_products(State(storefront): State<Arc<Storefront>>, request: Request) -> Result<Response> {
    let (mut request, _) = request.into_parts();
    let uri = request.uri.clone();
    // The query is parsed only on a miss.
    let (storefront, parts) = (&*storefront, &mut request);
    let load = move || async move {
        let Query(browse) = Query::from_request_parts(parts, &()).await?;
        let paging = Paging::from_request_parts(parts, &()).await?;
        storefront.list(&browse, &paging).await
    };
    let page = storefront.cache.page(uri.path_and_query().map_or("", |it| it.as_str()), load).await?;
    Ok(reply(&page, &request))
}

/// Show a product with its variants
///
/// Not found unless it is active, priced and in stock.
#[utoipa::path(get, path = "/v1/storefront/products/{sku}",
    responses((status = OK, body = Detail), (status = NOT_MODIFIED)))]
async fn show_product(
    State(storefront): State<Arc<Storefront>>,
    Path(sku): Path<Sku>,
    request: Request,
) -> Result<Response> {
    let (request, _) = request.into_parts();
    let page = storefront.cache.page(request.uri.path(), || storefront.detail(&sku)).await?;
    Ok(reply(&page, &request))
}

fn reply(page: &Page, request: &Parts) -> Response {
    let known = request.headers.get_all(header::IF_NONE_MATCH).iter().filter_map(|tags| tags.to_str().ok());
    let mut known = known.flat_map(|tags| tags.split(',')).map(|tag| tag.trim().trim_start_matches("W/"));
    let mut response = Response::new(Body::empty());
    if known.any(|tag| tag == "*" || page.etag == tag) {
        *response.status_mut() = StatusCode::NOT_MODIFIED;
    } else {
        *response.body_mut() = page.body.clone().into();
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    }
    response.headers_mut().insert(header::ETAG, page.etag.clone());
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    response
}
