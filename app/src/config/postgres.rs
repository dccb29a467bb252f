use serde::Deserialize;

/// `[postgres]`
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Postgres {
    pub role_prefix: String,
    pub pool_size: u16,
    pub statement_timeout_seconds: u16,
}

impl Default for Postgres {
    fn default() -> Self {
        Self { role_prefix: "banyan_".to_owned(), pool_size: 5, statement_timeout_seconds: 10 }
    }
}
