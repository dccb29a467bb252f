//! Which modules each one depends on, by its own declarations.

use std::collections::{BTreeMap, BTreeSet};

use banyan_platform::host::Host;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
pub(crate) struct Neighbours {
    /// The modules whose API it calls.
    calls: BTreeSet<String>,
    /// The modules whose events it subscribes to.
    follows: BTreeSet<String>,
}

impl Neighbours {
    pub(crate) fn of_each(host: &Host) -> anyhow::Result<BTreeMap<&'static str, Self>> {
        let mut all = BTreeMap::new();
        for module in host.slots().iter().map(|slot| slot.module()) {
            let declared = host.describe(module)?;
            let calls = declared.calls.into_iter().map(String::from).collect();
            let follows = declared.subscriptions.iter().map(|it| it.source.to_owned()).collect();
            all.insert(module.name, Self { calls, follows });
        }
        Ok(all)
    }
}
