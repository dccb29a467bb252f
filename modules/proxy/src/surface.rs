//! What a module shows to the outside: its routes, and the names of its fields.

use std::collections::HashSet;

use axum::http::Method;
use banyan_platform::host::Description;
use serde_json::Value;

pub(crate) struct Surface {
    /// Such as `GET /v1/orders/{id}`.
    pub routes: Vec<String>,
    pub fields: HashSet<String>,
}

impl Surface {
    pub(crate) fn of(description: Description) -> anyhow::Result<Self> {
        let document = serde_json::to_value(&description.openapi)?;
        let mut routes = Vec::new();
        for (path, item) in document["paths"].as_object().into_iter().flatten() {
            let methods = ["get", "put", "post", "patch", "delete"].into_iter().filter(|it| item.get(it).is_some());
            routes.extend(methods.map(|method| format!("{} {path}", method.to_uppercase())));
        }
        // As in the router, a fixed segment wins over a parameter.
        routes.sort_by_key(|route| route.matches('{').count());
        let mut fields = HashSet::from(["type", "title", "status", "detail", "field"].map(String::from));
        collect_fields(&document, &mut fields);
        Ok(Self { routes, fields })
    }

    pub(crate) fn route_of(&self, method: &Method, path: &str) -> Option<&String> {
        let matches = |(wanted, pattern)| method == wanted && fits(pattern, path);
        self.routes.iter().find(|route| route.split_once(' ').is_some_and(matches))
    }
}

fn fits(pattern: &str, path: &str) -> bool {
    let mut segments = path.split('/');
    let fits = |wanted: &str| {
        segments.next().is_some_and(|segment| match wanted.split_once('{') {
            Some((start, _)) => segment.len() > start.len() && segment.starts_with(start),
            None => segment == wanted,
        })
    };
    pattern.split('/').all(fits) && segments.next().is_none()
}

fn collect_fields(schema: &Value, fields: &mut HashSet<String>) {
    fields.extend(schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys().cloned()));
    let members = schema.as_object().into_iter().flat_map(|object| object.values());
    members.chain(schema.as_array().into_iter().flatten()).for_each(|part| collect_fields(part, fields));
}
