//! Following a log in memory, with no stored cursor: for what each replica keeps for itself.

use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::{EventType, Feed, Read};
use crate::api::only;
use crate::{Error, Result, Trace};

pub enum Seen<T> {
    Event(T),
    /// Anything may have happened up to now. Every event from here on will be seen.
    Missed,
}

/// Returns only with an error, and is then started again from the log's head.
pub(crate) async fn watch<T: DeserializeOwned>(
    feed: Arc<dyn Feed>,
    types: Vec<EventType<T>>,
    see: Arc<impl Fn(Seen<T>)>,
) -> Result<()> {
    let known: Vec<_> = types.iter().map(|kind| (kind.name, kind.version)).collect();
    let mut after = only(feed.head(vec![Trace::start().with(())]).await).done()?;
    see(Seen::Missed);
    loop {
        let read = Read { after, types: types.iter().map(|kind| kind.name.to_owned()).collect(), wait: true };
        let page = only(feed.events(vec![Trace::start().with(read)]).await).known()?;
        let page = page.map_err(|gap| Error::unavailable(gap.reason))?;
        for event in &page.events {
            see(Seen::Event(event.open(&known)?.data));
        }
        after = page.next;
    }
}
