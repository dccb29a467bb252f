//! The databases that a process knows, and the search for the one in which a module lives.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use sqlx::postgres::PgConnectOptions;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use super::{Marker, Site, Standing};

/// Where a new module starts.
pub(super) const MAIN: &str = "main";
/// How long a search waits for a database, and how much longer once another has said "here".
const PATIENCE: Duration = Duration::from_secs(15);
const GRACE: Duration = Duration::from_secs(1);

type ByName = BTreeMap<String, PgConnectOptions>;

/// Where modules may keep their data, by the names in the configuration. Clones share one list.
#[derive(Clone)]
pub struct Databases {
    known: watch::Sender<Known>,
    role_prefix: String,
}

#[derive(Clone)]
struct Known {
    primaries: ByName,
    replicas: ByName,
}

impl Databases {
    /// The role of module `x` is `role_prefix` followed by `x`.
    pub fn new(by_name: ByName, role_prefix: &str) -> Self {
        let known = watch::Sender::new(Known { primaries: by_name, replicas: ByName::new() });
        Self { known, role_prefix: role_prefix.to_owned() }
    }

    /// Gives databases a read replica each.
    pub fn with_replicas(self, replicas: ByName) -> Self {
        self.known.send_modify(|known| known.replicas = replicas);
        self
    }

    /// Takes over the list of a newer configuration. A pool that is open keeps its address.
    pub fn update(&self, newer: &Self) {
        let newer = newer.known.borrow().clone();
        self.known.send_if_modified(|known| {
            let older = std::mem::replace(known, newer);
            !older.primaries.keys().eq(known.primaries.keys())
        });
    }

    pub fn names(&self) -> Vec<String> {
        self.known.borrow().primaries.keys().cloned().collect()
    }

    /// Ends when a name is added or removed after this call.
    pub(super) fn renamed(&self) -> impl Future<Output = ()> + use<> {
        let mut known = self.known.subscribe();
        async move { drop(known.changed().await) }
    }

    pub fn site(&self, database: &str, schema: &'static str) -> anyhow::Result<Site> {
        let known = self.known.borrow();
        let login = known.primaries.get(database);
        let login = login.with_context(|| format!("databases.{database}: is not set, and {schema} needs it"))?;
        Ok(Site::new(database, schema, &self.role_prefix, login.clone(), known.replicas.get(database).cloned()))
    }

    /// Where to look first, before any database has been asked.
    pub(super) fn likely_site(&self, schema: &'static str) -> Site {
        let site = self.site(MAIN, schema).ok().or_else(|| self.site(self.names().first()?, schema).ok());
        site.unwrap_or_else(|| Site::new(MAIN, schema, &self.role_prefix, PgConnectOptions::new(), None))
    }

    /// Where a module lives, or `None` if it has no schema yet. Every database is asked, and the
    /// highest epoch is believed, so one that is down or restored from before a move misleads nobody.
    /// It is `None` only if all have answered, since a schema made anew would hide the real one for good.
    pub async fn locate(&self, schema: &'static str) -> anyhow::Result<Option<(Site, Marker)>> {
        let sites = self.names().into_iter().filter_map(|name| self.site(&name, schema).ok());
        let mut asked: FuturesUnordered<_> = sites.map(|site| async move { (site.marker().await, site) }).collect();
        let (mut found, mut deadline) = (Vec::new(), Instant::now() + PATIENCE);
        let mut silent: BTreeMap<_, _> = self.names().into_iter().map(|name| (name, anyhow!("no answer"))).collect();
        while let Ok(Some((answer, site))) = timeout_at(deadline, asked.next()).await {
            match answer {
                Ok(marker) => {
                    silent.remove(&site.database);
                    if marker.as_ref().is_some_and(|marker| marker.standing == Standing::Home) {
                        deadline = deadline.min(Instant::now() + GRACE);
                    }
                    found.extend(marker.map(|marker| (site, marker)));
                }
                Err(error) => _ = silent.insert(site.database, error),
            }
        }
        if let Some((_, main)) = found.iter().find(|(site, _)| site.database == MAIN).cloned() {
            found.retain(|(_, marker)| marker.lineage == main.lineage);
        }
        // Two names for one database tie, and must be settled the same way every time.
        match found.into_iter().max_by_key(|(site, it)| (it.authority(), site.database == MAIN, site.database.clone()))
        {
            Some((site, marker)) => self.trace(site, marker).await.map(Some),
            None => match silent.pop_first() {
                Some((name, error)) => {
                    Err(error.context(format!("databases.{name}: cannot tell if it holds {schema}")))
                }
                None => self.site(MAIN, schema).map(|_| None),
            },
        }
    }

    /// Follows markers from copy to copy, up to the one that is open.
    pub(super) async fn trace(&self, mut site: Site, mut marker: Marker) -> anyhow::Result<(Site, Marker)> {
        let schema = site.schema;
        for _ in 0..=2 * self.names().len() {
            let next = match &marker.standing {
                Standing::Home => return Ok((site, marker)),
                Standing::Left { to: next } | Standing::Arriving { from: next } => self.site(next, schema)?,
            };
            let found = next.marker().await?.filter(|found| found.lineage == marker.lineage);
            let found = found.with_context(|| {
                format!("{} says that {schema} is in {}, but it is not", site.database, next.database)
            })?;
            // The old copy is closed for good, so whoever comes first may open the new: the mover may be dead.
            marker = if marker.hands_over_to(&found) { next.open().await? } else { found };
            site = next;
        }
        bail!("no database holds the open copy of {schema}; restore the one that it was last moved to")
    }
}
