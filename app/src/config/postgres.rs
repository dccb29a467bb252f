use std::collections::BTreeMap;

use secrecy::SecretString;
use serde::Deserialize;

/// `[postgres]`
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Postgres {
    pub role_prefix: String,
    pub pool_size: u16,
    pub statement_timeout_seconds: u16,
    /// The URL of a read replica, by the name of its primary in `[databases]`.
    pub replicas: BTreeMap<String, SecretString>,
}

impl Default for Postgres {
    fn default() -> Self {
        Self {
            role_prefix: "banyan_".to_owned(),
            pool_size: 5,
            statement_timeout_seconds: 10,
            replicas: BTreeMap::new(),
        }
    }
}
