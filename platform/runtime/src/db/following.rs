//! Keeps a [`Db`] pointed at the database in which its module lives.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryFutureExt;
use futures_util::future::{BoxFuture, OptionFuture};
use sqlx::postgres::{PgListener, PgPoolOptions};

use super::pool::{Lease, Pool};
use super::replica::Replica;
use super::{Db, Marker, Move, PoolLimits, Residence, Site, Standing, Step, sql_state};
use crate::{Error, Result};

/// How soon an idle process learns of a move, and how often a replica's lag is measured.
const WATCH_EVERY: Duration = Duration::from_secs(1);

/// Where the module was last seen, with the pools that lead there.
pub(super) struct Place {
    pub site: Site,
    epoch: u32,
    pub pool: Pool,
    replica: Option<Replica>,
}

impl Place {
    pub(super) fn new(site: Site, epoch: u32, limits: PoolLimits) -> Arc<Self> {
        let open = |login, seconds| Pool::new(site.as_role(login, site.schema), limits, Duration::from_secs(seconds));
        let (pool, replica) = (open(&site.login, 3), site.replica.as_ref().map(|login| Replica::new(open(login, 1))));
        Arc::new(Self { site, epoch, pool, replica })
    }

    async fn marker(&self) -> sqlx::Result<Marker> {
        Marker::read(&mut *self.pool.lease().await?).await
    }

    /// Whether the module has come here from `old`, asked over connections that are open already.
    async fn succeeds(&self, old: &Self) -> sqlx::Result<bool> {
        let (before, mut marker) = tokio::try_join!(old.marker(), self.marker())?;
        if before.hands_over_to(&marker) {
            marker = self.site.open_on(&mut *self.pool.lease().await?).await?;
        }
        Ok(marker.standing == Standing::Home && marker.epoch == self.epoch && self.epoch > old.epoch)
    }
}

impl Db {
    /// The name in `[databases]` of the database in which this process last saw the module.
    pub fn database(&self) -> String {
        self.inner.place.load().site.database.clone()
    }

    /// Asks the databases, so it also works in a process that does not run the module.
    pub async fn residence(&self) -> Result<Residence> {
        let found = self.find(&self.inner.place.load_full()).await;
        let found = found.map_err(|error| Error::unavailable("the database is not available").because(error))?;
        let (site, Marker { epoch, moving, old_copies, .. }) =
            found.unwrap_or_else(|| (self.inner.databases.likely_site(self.schema()), Marker::first()));
        Ok(Residence { database: site.database, epoch, moving, old_copies })
    }

    /// Runs the first thing that a statement or transaction does. If that meets a closed copy or a
    /// failing replica it has done nothing, so it runs again in the right place.
    pub(super) async fn route<T, F>(&self, attempt: impl Fn(Lease) -> F) -> sqlx::Result<T>
    where
        F: Future<Output = sqlx::Result<T>>,
    {
        let mut place = self.inner.place.load_full();
        if self.may_lag
            && let Some(replica) = &place.replica
            && let Some(pool) = replica.if_fresh()
        {
            match pool.lease().and_then(&attempt).await {
                // What ran out of time there would only do so again.
                Err(error) if sql_state(&error) != Some("57014") => replica.distrust(),
                outcome => return outcome,
            }
        }
        loop {
            match place.pool.lease().and_then(&attempt).await {
                // No right to a table, or no such table any more.
                Err(error) if matches!(sql_state(&error), Some("42501" | "42P01")) => {
                    let lost = |why| sqlx::Error::Io(io::Error::other(format!("{why:#}")));
                    place = self.follow(&place).await.map_err(lost)?.ok_or(error)?;
                }
                outcome => return outcome,
            }
        }
    }

    /// The module's new place, if it has left `seen`.
    fn follow<'a>(&'a self, seen: &'a Arc<Place>) -> BoxFuture<'a, anyhow::Result<Option<Arc<Place>>>> {
        Box::pin(async move {
            let _turn = self.inner.following.lock().await;
            if Arc::ptr_eq(seen, &self.inner.place.load())
                && let Some(place) = self.successor(seen).await?
            {
                tracing::info!(module = self.schema(), database = place.site.database, "following a move");
                self.settle(place);
            }
            Ok(Some(self.inner.place.load_full()).filter(|now| !Arc::ptr_eq(seen, now)))
        })
    }

    async fn successor(&self, seen: &Place) -> anyhow::Result<Option<Arc<Place>>> {
        if let Some(expected) = self.inner.expected.load_full()
            && expected.succeeds(seen).await.unwrap_or(false)
        {
            return Ok(Some(expected));
        }
        let found = self.find(seen).await?.filter(|(_, marker)| marker.epoch > seen.epoch);
        Ok(found.map(|(site, marker)| Place::new(site, marker.epoch, self.inner.limits)))
    }

    async fn find(&self, seen: &Place) -> anyhow::Result<Option<(Site, Marker)>> {
        let databases = &self.inner.databases;
        if let Ok(marker) = seen.marker().await
            && let Ok(found) = databases.trace(seen.site.clone(), marker).await
        {
            return Ok(Some(found));
        }
        databases.locate(self.schema()).await
    }

    pub(super) fn settle(&self, place: Arc<Place>) {
        self.inner.place.store(place);
        self.inner.expected.store(None);
        self.inner.moved.send_replace(());
    }

    /// Until the last clone is dropped. With one database and no replica it sends nothing.
    pub(super) fn start_watching(&self) {
        let inner = Arc::downgrade(&self.inner);
        let watch = async move {
            loop {
                tokio::time::sleep(WATCH_EVERY).await;
                let Some(inner) = inner.upgrade() else { return };
                if let Err(error) = (Self { inner, may_lag: false }).look_around().await {
                    tracing::debug!("cannot watch a database: {error:#}");
                }
            }
        };
        self.inner.watching.call_once(|| drop(tokio::spawn(watch)));
    }

    async fn look_around(&self) -> anyhow::Result<()> {
        let place = self.inner.place.load_full();
        place.pool.close_unused();
        let moves = async {
            if self.inner.databases.names().len() == 1 {
                return Ok(());
            }
            match place.marker().await {
                Ok(marker) if marker.standing == Standing::Home && marker.epoch == place.epoch => {
                    self.anticipate(&place, marker.moving).await
                }
                _ => self.follow(&place).await.map(drop),
            }
        };
        let lag = OptionFuture::from(place.replica.as_ref().map(|replica| replica.measure(&place.pool)));
        let (moves, lag) = tokio::join!(moves, lag);
        lag.transpose()?;
        moves
    }

    /// Connects to the target of a move beforehand, so that no request waits for a login at the switch.
    async fn anticipate(&self, place: &Place, moving: Option<Move>) -> anyhow::Result<()> {
        let Some(Move { to, step: Step::Copying | Step::Verifying | Step::Switching, .. }) = moving else {
            self.inner.expected.store(None);
            return Ok(());
        };
        let expected = match self.inner.expected.load_full() {
            Some(expected) if expected.site.database == to => expected,
            _ => Place::new(self.inner.databases.site(&to, self.schema())?, place.epoch + 1, self.inner.limits),
        };
        self.inner.expected.store(Some(Arc::clone(&expected)));
        let mut connections = Vec::new();
        while expected.pool.opened() < place.pool.opened() {
            connections.push(expected.pool.lease().await?);
        }
        Ok(())
    }

    /// A connection of its own to listen on, and a future that ends when a new one is due.
    ///
    /// It also tells a mover which databases this process could follow the module to: it holds a
    /// shared advisory lock on each name, and one on the empty name to say that it is there.
    pub(crate) async fn listener(&self) -> Result<(PgListener, impl Future<Output = ()> + use<>)> {
        const TELL: &str = "SELECT pg_advisory_lock_shared(hashtext('knows ' || current_schema()), hashtext(name))
                            FROM unnest($1::text[] || ''::text) AS name";
        let (mut moved, renamed) = (self.inner.moved.subscribe(), self.inner.databases.renamed());
        let names = self.inner.databases.names();
        let pool = PgPoolOptions::new()
            .max_connections(1)
            .after_connect(move |connection, _| {
                let tell = sqlx::query(TELL).bind(names.clone());
                Box::pin(async move { tell.execute(connection).await.map(drop) })
            })
            .connect_lazy_with(self.pool().options().clone());
        let outdated = async move {
            tokio::select! { _ = moved.changed() => {}, () = renamed => {} }
        };
        Ok((PgListener::connect_with(&pool).await?, outdated))
    }
}
