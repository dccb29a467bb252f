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

    /// Takes over one key of a newer file.
    pub(crate) fn adopt(&mut self, key: String, new: &Self) {
        self.0.extend(new.0.get(&key).map(|value| (key, *value)));
    }

    /// The changes that a process which runs with these keys cannot take up.
    pub(crate) fn needs_restart_for(&self, new: &Self) -> Vec<String> {
        let is_live = |key: &str| match key.split_once('.') {
            Some(("limits" | "events", _)) => true,
            Some(("modules", _)) => !key.ends_with(".pool_size") && !key.ends_with(".statement_timeout_seconds"),
            _ => false,
        };
        self.changed_in(new).into_iter().filter(|key| !is_live(key)).map(String::from).collect()
    }
}
