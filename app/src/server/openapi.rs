//! The OpenAPI document, put together from what each module declares.

use banyan_platform::host::Host;
use banyan_platform::{Error, Problem, Result};
use utoipa::PartialSchema;
use utoipa::openapi::security::{HttpAuthScheme, HttpBuilder, SecurityScheme};
use utoipa::openapi::{InfoBuilder, OpenApi};

/// Remote modules are in it too, since callers cannot tell them apart.
pub(super) fn document(host: &Host, mut document: OpenApi) -> Result<OpenApi> {
    document.info = InfoBuilder::new()
        .title("Banyan")
        .version(env!("CARGO_PKG_VERSION"))
        .description(Some(env!("CARGO_PKG_DESCRIPTION")))
        .build();
    for slot in host.slots() {
        document.merge(host.describe(slot.module()).map_err(Error::fault)?.openapi);
    }
    let components = document.components.get_or_insert_default();
    components.schemas.insert("Problem".to_owned(), Problem::schema());
    for (name, description) in
        [("staff", "The admin key."), ("customer", "A JWT whose `sub` is the customer's id, and which has an `exp`.")]
    {
        let bearer = HttpBuilder::new().scheme(HttpAuthScheme::Bearer).description(Some(description));
        components.add_security_scheme(name, SecurityScheme::Http(bearer.build()));
    }
    Ok(document)
}
