//! Chooses how a subscription reads: through the broker if there is one and the log is in another process.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::{Broker, Cursor, Feed, Gap, LiveBus, Page, Progress, Read};
use crate::api::{Answers, Batch};
use crate::host::{Placement, Slot};

pub(crate) struct Transport {
    source: Arc<Slot>,
    log: Arc<dyn Feed>,
    bus: LiveBus,
    brokered: Mutex<Option<Brokered>>,
}

struct Brokered {
    broker: Arc<dyn Broker>,
    feed: Arc<dyn Feed>,
}

impl Transport {
    pub(crate) fn new(source: Arc<Slot>, log: Arc<dyn Feed>, bus: LiveBus) -> Self {
        Self { source, log, bus, brokered: Mutex::default() }
    }

    fn feed(&self) -> Arc<dyn Feed> {
        let is_remote = matches!(*self.source.placement(), Placement::Remote(_));
        let broker = self.bus.borrow().broker.clone().filter(|_| is_remote);
        let mut brokered = self.brokered.lock();
        *brokered = broker.map(|broker| {
            brokered.take().filter(|it| Arc::ptr_eq(&it.broker, &broker)).unwrap_or_else(|| Brokered {
                feed: broker.feed(self.source.module().name, Arc::clone(&self.log)),
                broker,
            })
        });
        Arc::clone(brokered.as_ref().map_or(&self.log, |it| &it.feed))
    }
}

#[async_trait]
impl Feed for Transport {
    async fn events(&self, batch: Batch<Read>) -> Answers<Page, Gap> {
        self.feed().events(batch).await
    }

    async fn head(&self, batch: Batch<()>) -> Answers<Cursor> {
        self.log.head(batch).await
    }

    async fn report(&self, batch: Batch<Progress>) -> Answers<()> {
        self.log.report(batch).await
    }
}
