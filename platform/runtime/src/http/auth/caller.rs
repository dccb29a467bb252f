use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use banyan_types::CustomerId;

use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Caller {
    Anonymous,
    /// Sent credentials that are wrong or have expired.
    Unrecognised,
    Customer(CustomerId),
    /// Holds a [guest token](super::guest_token), which stands for this id. Anyone can have one, so it
    /// opens only what was made with it.
    Guest(CustomerId),
    Staff(Arc<Staff>),
    /// Another Banyan process.
    Service,
}

/// The holder of a staff key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Staff {
    pub name: String,
    /// `None` is all of them.
    pub modules: Option<Vec<String>>,
    pub read_only: bool,
}

/// Where a request comes from, looking past trusted proxies. The edge puts it in the request's extensions.
#[derive(Clone, Copy, Debug)]
pub struct ClientAddress(pub IpAddr);

impl Staff {
    /// `module` is `None` for the routes of the process itself, which a limited key may only read.
    pub fn may(&self, method: &Method, module: Option<&str>) -> Result<()> {
        let refuse = |why| Err(Error::new(StatusCode::FORBIDDEN, format!("the key `{}` {why}", self.name)));
        match (&self.modules, module) {
            _ if self.read_only && !method.is_safe() => refuse("may only read".to_owned()),
            (Some(allowed), _) if module.map_or(!method.is_safe(), |name| !allowed.iter().any(|it| it == name)) => {
                refuse(format!("is only for {}", allowed.join(", ")))
            }
            _ => Ok(()),
        }
    }
}

impl Caller {
    pub fn is_staff(&self) -> bool {
        matches!(self, Self::Staff(_))
    }

    /// Whose things a customer or a guest may see.
    pub fn customer(&self) -> Option<&CustomerId> {
        match self {
            Self::Customer(id) | Self::Guest(id) => Some(id),
            _ => None,
        }
    }
}

/// How histories name whoever acted.
impl fmt::Display for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Anonymous | Self::Unrecognised => f.write_str("anonymous"),
            Self::Customer(_) => f.write_str("customer"),
            Self::Guest(_) => f.write_str("guest"),
            Self::Staff(staff) => write!(f, "staff:{}", staff.name),
            Self::Service => f.write_str("service"),
        }
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Ok(parts.extensions.get().cloned().unwrap_or(Self::Anonymous))
    }
}
