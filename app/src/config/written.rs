//! The keys as they were written, to tell which of them a new file changes.

use std::collections::{BTreeMap, BTreeSet};

use banyan_platform::http::digest;
use config::{Value, ValueKind};
use uuid::Uuid;

/// A digest of each key's value, as values may be secret.
#[derive(Clone, Default)]
pub(crate) struct Written(BTreeMap<String, Uuid>);

impl Written {
    pub(super) fn of(root: &Value) -> Self {
        let mut written = Self::default();
        written.add("", root);
        written
    }

    fn add(&mut self, key: &str, value: &Value) {
        match &value.kind {
            ValueKind::Table(table) => table.iter().for_each(|(name, value)| self.add(&format!("{key}.{name}"), value)),
            _ => {
                let value = value.clone().try_deserialize::<serde_json::Value>().ok();
                self.0.insert(key.trim_start_matches('.').to_owned(), digest(&value));
            }
        }
    }

    pub(crate) fn changed_in<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a str> {
        let keys = self.0.keys().chain(other.0.keys());
        keys.filter(|key| self.0.get(*key) != other.0.get(*key)).map(String::as_str).collect()
    }
}

/// Whether a running process takes up a change to this key.
pub(crate) fn is_live(key: &str) -> bool {
    match key.split_once('.') {
        Some(("limits" | "databases", _)) => true,
        Some(("modules", _)) => !key.ends_with(".pool_size") && !key.ends_with(".statement_timeout_seconds"),
        _ => false,
    }
}
