//! Who may use a route. A route cannot be served without saying, so nothing is open by oversight.

use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::IntoResponse;
use utoipa::openapi::security::SecurityRequirement;
use utoipa::openapi::{Content, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;

use super::Caller;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Anyone,
    /// A customer, a guest or staff. The route itself keeps a customer to what is theirs.
    Customers,
    Staff,
    /// Other Banyan processes.
    Services,
}

impl Access {
    /// Refuses other callers, and says so in the routes' OpenAPI operations, which get `tag`.
    pub fn guard(self, tag: &str, mut routes: OpenApiRouter) -> OpenApiRouter {
        for item in routes.get_openapi_mut().paths.paths.values_mut() {
            for operation in [&mut item.get, &mut item.put, &mut item.post, &mut item.patch, &mut item.delete] {
                let Some(operation) = operation else { continue };
                operation.tags = Some(vec![tag.to_owned()]);
                operation.operation_id = operation.operation_id.take().map(|id| format!("{tag}_{id}"));
                operation.security = Some(self.requirements());
                let problem = ResponseBuilder::new()
                    .description("What went wrong")
                    .content("application/problem+json", Content::new(Some(Ref::from_schema_name("Problem"))));
                operation.responses.responses.insert("default".into(), problem.into());
            }
        }
        routes.route_layer(middleware::from_fn(move |request: Request, next: Next| async move {
            match self.admit(request.extensions().get().unwrap_or(&Caller::Anonymous)) {
                Ok(()) => next.run(request).await,
                Err(refusal) => refusal.into_response(),
            }
        }))
    }

    pub fn admit(self, caller: &Caller) -> Result<()> {
        let refuse = |status, why| Err(Error::new(status, why));
        match (self, caller) {
            (_, Caller::Unrecognised) => refuse(StatusCode::UNAUTHORIZED, "the bearer token is wrong or has expired"),
            (Self::Anyone, _)
            | (Self::Customers, Caller::Customer(_) | Caller::Guest(_) | Caller::Staff(_))
            | (Self::Staff, Caller::Staff(_))
            | (Self::Services, Caller::Service) => Ok(()),
            (_, Caller::Anonymous) => refuse(StatusCode::UNAUTHORIZED, "send a token as `Authorization: Bearer`"),
            _ => refuse(StatusCode::FORBIDDEN, "this token does not open this route"),
        }
    }

    fn requirements(self) -> Vec<SecurityRequirement> {
        let scheme = |name| SecurityRequirement::new(name, [""; 0]);
        match self {
            Self::Anyone => vec![SecurityRequirement::default(), scheme("staff")],
            Self::Customers => vec![scheme("customer"), scheme("staff")],
            Self::Staff => vec![scheme("staff")],
            Self::Services => vec![scheme("service")],
        }
    }
}
