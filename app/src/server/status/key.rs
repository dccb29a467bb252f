//! `GET /v1/system/key`

use banyan_platform::http::{Caller, Json};
use banyan_platform::{Error, Result};
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub(super) struct StaffKey {
    name: String,
    /// The modules that it is limited to. Null is all of them.
    modules: Option<Vec<String>>,
    read_only: bool,
}

/// See whose staff key this is, and what it may do
#[utoipa::path(get, path = "/v1/system/key", responses((status = OK, body = StaffKey)))]
pub(super) async fn read_key(caller: Caller) -> Result<Json<StaffKey>> {
    let Caller::Staff(staff) = caller else { return Err(Error::not_found("staff key")) };
    Ok(Json(StaffKey { name: staff.name.clone(), modules: staff.modules.clone(), read_only: staff.read_only }))
}
