//! What every public route shares: who may call it, how its input is read, and the shapes of its replies.

mod access;
mod auth;
mod conditional;
mod extract;
mod idempotency;
mod paging;
mod prefer;
mod router;

pub use self::access::Access;
pub use self::auth::{Authenticator, Caller, ClientAddress, CustomerKeys, CustomerTokens, Staff, guest_token};
pub use self::conditional::{IfMatch, Versioned};
pub(crate) use self::extract::parse as parse_json;
pub use self::extract::{BODY_LIMIT, Json, Path, Query, RawBody, header_parameter};
pub use self::idempotency::{IdempotencyKey, digest};
pub use self::paging::{List, Paging, fitting};
pub use self::prefer::Wait;
pub use self::router::{finish_router, measure};
