use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use banyan_platform::http::{Caller, Json, List, Paging, Path, Query};
use banyan_platform::{Error, Result};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::job::{Import, ImportId, Note, Options, Status};
use super::{Imports, store, upload};

pub(super) fn staff() -> OpenApiRouter<Arc<Imports>> {
    OpenApiRouter::new()
        .routes(routes!(start_import, list_imports))
        .routes(routes!(get_import))
        .routes(routes!(cancel_import))
        .routes(routes!(import_report))
}

/// Import products, prices and stock
///
/// The body is the file itself: CSV, XLSX or JSON Lines. Once it is accepted, it is applied whatever restarts.
#[utoipa::path(post, path = "/v1/integrations/imports", params(Options),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = ACCEPTED, body = Import)))]
async fn start_import(
    State(imports): State<Arc<Imports>>,
    caller: Caller,
    Query(options): Query<Options>,
    file: Body,
) -> Result<impl IntoResponse> {
    let id = store::create(&imports.db, &options, &caller.to_string()).await?;
    if let Err(error) = upload::store(&imports.db, id, file).await {
        store::set_status(&imports.db, id, Status::Failed, Some(&error.to_string())).await?;
        return Err(error);
    }
    store::set_status(&imports.db, id, Status::Queued, None).await?;
    imports.queued.notify_one();
    let location = [(header::LOCATION, format!("/v1/integrations/imports/{id}"))];
    Ok((StatusCode::ACCEPTED, location, find(&imports, id).await?))
}

/// List imports, newest first
#[utoipa::path(get, path = "/v1/integrations/imports", params(Paging<ImportId>),
    responses((status = OK, body = inline(List<Import>))))]
async fn list_imports(State(imports): State<Arc<Imports>>, paging: Paging<ImportId>) -> Result<Json<List<Import>>> {
    let mut found = store::list(&imports.db, paging.after.unwrap_or(ImportId::LAST), paging.fetch() + 1).await?;
    found.retain(|import| Some(import.id) != paging.after);
    Ok(Json(paging.list(found, |import| import.id)))
}

/// See how far an import has come
#[utoipa::path(get, path = "/v1/integrations/imports/{id}", responses((status = OK, body = Import)))]
async fn get_import(State(imports): State<Arc<Imports>>, Path(id): Path<ImportId>) -> Result<Json<Import>> {
    find(&imports, id).await
}

/// Stop an import
///
/// What it has applied stays. One that has ended is left as it is.
#[utoipa::path(post, path = "/v1/integrations/imports/{id}/cancel", responses((status = OK, body = Import)))]
async fn cancel_import(State(imports): State<Arc<Imports>>, Path(id): Path<ImportId>) -> Result<Json<Import>> {
    store::set_status(&imports.db, id, Status::Cancelled, None).await?;
    find(&imports, id).await
}

/// List the rows that an import skipped or altered
#[utoipa::path(get, path = "/v1/integrations/imports/{id}/report", params(Paging<i64>),
    responses((status = OK, body = inline(List<Note>))))]
async fn import_report(
    State(imports): State<Arc<Imports>>,
    Path(id): Path<ImportId>,
    paging: Paging<i64>,
) -> Result<Json<List<Note>>> {
    find(&imports, id).await?;
    let notes = store::notes(&imports.db, id, paging.after.unwrap_or(0), paging.fetch()).await?;
    Ok(Json(paging.list(notes, |note| note.number)))
}

async fn find(imports: &Imports, id: ImportId) -> Result<Json<Import>> {
    store::find(&imports.db, id).await?.map(Json).ok_or_else(|| Error::not_found("import"))
}
