//! Tells readers that there is something to read: directly in this process, by NOTIFY in others.
//! A wake-up may be lost, because readers also poll.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use parking_lot::Mutex;
use sqlx::postgres::PgListener;
use tokio::sync::{Notify, watch};

use crate::Result;
use crate::db::Db;

/// NOTIFY serialises commits, so it goes outside the business transaction and no more often than this.
const ANNOUNCE_EVERY: Duration = Duration::from_millis(50);

pub(crate) struct Wake {
    /// How often each event type has been seen.
    seen: watch::Sender<HashMap<String, u64>>,
    unannounced: Mutex<BTreeSet<&'static str>>,
    announce: Notify,
    /// Marks this process's own notifications.
    origin: String,
}

impl Default for Wake {
    fn default() -> Self {
        let origin = format!("{:x}", fastrand::u64(..));
        Self { seen: watch::Sender::default(), unannounced: Mutex::default(), announce: Notify::new(), origin }
    }
}

impl Wake {
    pub(crate) fn published(&self, types: Vec<&'static str>) {
        if !types.is_empty() {
            self.see(types.iter().copied());
            self.unannounced.lock().extend(types);
            self.announce.notify_one();
        }
    }

    /// Ends when one of the types is published after this call.
    pub(super) fn when_published(&self, types: &[String]) -> impl Future<Output = ()> {
        let count = |seen: &HashMap<String, u64>| types.iter().filter_map(|kind| seen.get(kind)).sum::<u64>();
        let mut seen = self.seen.subscribe();
        let before = count(&seen.borrow());
        async move { drop(seen.wait_for(|seen| count(seen) != before).await) }
    }

    fn see<'a>(&self, types: impl Iterator<Item = &'a str>) {
        self.seen.send_modify(|seen| types.for_each(|kind| *seen.entry(kind.to_owned()).or_default() += 1));
    }
}

fn channel(db: &Db) -> String {
    format!("banyan_{}", db.schema())
}

pub(crate) async fn announce(db: Db) -> Result<()> {
    let wake = db.wake();
    loop {
        wake.announce.notified().await;
        let types = std::mem::take(&mut *wake.unannounced.lock());
        let message = types.into_iter().fold(wake.origin.clone(), |message, kind| message + " " + kind);
        sqlx::query!("SELECT FROM pg_notify($1, $2)", channel(&db), message).execute(&db).await?;
        tokio::time::sleep(ANNOUNCE_EVERY).await;
    }
}

pub(crate) async fn listen(db: Db) -> Result<()> {
    loop {
        let (listener, outdated) = db.listener().await?;
        tokio::select! { failed = hear(&db, listener) => failed?, () = outdated => {} }
    }
}

async fn hear(db: &Db, mut listener: PgListener) -> Result<()> {
    listener.listen(&channel(db)).await?;
    loop {
        let notification = listener.recv().await?;
        let mut words = notification.payload().split(' ');
        if words.next() != Some(&db.wake().origin) {
            db.wake().see(words);
        }
    }
}
