//! Who may use a route. A route cannot be served without saying, so nothing is open by oversight.

use axum::extract::{MatchedPath, Request};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use utoipa::PartialSchema;
use utoipa::openapi::path::{Operation, ParameterBuilder, ParameterIn};
use utoipa::openapi::security::SecurityRequirement;
use utoipa::openapi::{Content, Ref, RefOr, Required, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;

use super::Caller;
use super::router::observe;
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
    /// Refuses other callers, and says so in the routes' OpenAPI operations, which get `tag`. Every
    /// route passes here, so it is measured here too.
    pub fn guard(self, tag: &str, mut routes: OpenApiRouter) -> OpenApiRouter {
        for (path, item) in &mut routes.get_openapi_mut().paths.paths {
            for operation in [&mut item.get, &mut item.put, &mut item.post, &mut item.patch, &mut item.delete] {
                let Some(operation) = operation else { continue };
                operation.tags = Some(vec![tag.to_owned()]);
                operation.operation_id = operation.operation_id.take().map(|id| format!("{tag}_{id}"));
                declare_path_parameters(path, operation);
                operation.security = Some(self.requirements());
                let problem = ResponseBuilder::new()
                    .description("What went wrong")
                    .content("application/problem+json", Content::new(Some(Ref::from_schema_name("Problem"))));
                operation.responses.responses.insert("default".into(), problem.into());
            }
        }
        routes.route_layer(middleware::from_fn(move |route: MatchedPath, request: Request, next: Next| {
            observe(request.method().clone(), route, async move {
                self.admit(request.extensions().get().unwrap_or(&Caller::Anonymous))?;
                Ok(next.run(request).await)
            })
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

/// Each `{name}` in a path is text, unless the operation says more.
fn declare_path_parameters(path: &str, operation: &mut Operation) {
    for name in path.split('{').filter_map(|rest| Some(rest.split_once('}')?.0)) {
        let parameters = operation.parameters.get_or_insert_default();
        if !parameters
            .iter()
            .any(|it| matches!(it, RefOr::T(it) if it.name == name && it.parameter_in == ParameterIn::Path))
        {
            let parameter = ParameterBuilder::new().name(name).parameter_in(ParameterIn::Path).required(Required::True);
            parameters.push(parameter.schema(Some(String::schema())).build().into());
        }
    }
}
