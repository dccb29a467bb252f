//! Which modules each one depends on, by its own declarations.

use std::collections::{BTreeMap, BTreeSet};

use banyan_platform::host::Host;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
pub(crate) struct Neighbours {
    /// The modules whose API it calls.
    calls: BTreeSet<String>,
    /// The modules whose events it subscribes to, or watches.
    follows: BTreeSet<String>,
}

impl Neighbours {
    pub(crate) fn of_each(host: &Host) -> anyhow::Result<BTreeMap<&'static str, Self>> {
        let mut all = BTreeMap::new();
        for module in host.slots().iter().map(|slot| slot.module()) {
            let declared = host.describe(module)?;
            let calls = declared.calls.into_iter().map(String::from).collect();
            // A type is named `banyan.<module>.<event>`.
            let watched = declared.watched.iter().filter_map(|kind| kind.split('.').nth(1));
            let sources = declared.subscriptions.iter().map(|it| it.source).chain(watched);
            let follows = sources.filter(|source| *source != module.name).map(String::from).collect();
            all.insert(module.name, Self { calls, follows });
        }
        Ok(all)
    }
}
