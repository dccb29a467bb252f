use utoipa::ToSchema;
use utoipa::openapi::{self, RefOr};

/// The JSON Schema of a request, a reply or an event.
#[derive(Clone)]
pub struct Schema {
    pub root: RefOr<openapi::Schema>,
    /// The schemas that `root` refers to, by name.
    pub parts: Vec<(String, RefOr<openapi::Schema>)>,
}

impl Schema {
    pub fn of<T: ToSchema>() -> Self {
        let mut parts = Vec::new();
        T::schemas(&mut parts);
        Self { root: T::schema(), parts }
    }
}
