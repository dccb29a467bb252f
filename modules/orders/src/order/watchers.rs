//! Requests that are waiting for an order to settle, as `Prefer: wait` asks.

use std::collections::HashMap;
use std::time::Duration;

use banyan_types::OrderId;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::Reply;

/// Hears only of changes made by this process, so whoever waits also polls.
#[derive(Default)]
pub(crate) struct Watchers(Mutex<HashMap<OrderId, Vec<oneshot::Sender<Reply>>>>);

impl Watchers {
    pub(crate) async fn wait(&self, order: OrderId, longest: Duration) -> Option<Reply> {
        // Declared first, so that it is dropped after the receiver.
        let _leaving = Leaving(self, order);
        let (sender, receiver) = oneshot::channel();
        self.0.lock().entry(order).or_default().push(sender);
        tokio::time::timeout(longest, receiver).await.ok()?.ok()
    }

    pub(crate) fn tell(&self, replies: Vec<Reply>) {
        let mut watchers = self.0.lock();
        for reply in replies {
            let waiting = watchers.remove(&reply.order.id).unwrap_or_default();
            waiting.into_iter().for_each(|watcher| _ = watcher.send(reply.clone()));
        }
    }
}

struct Leaving<'a>(&'a Watchers, OrderId);

impl Drop for Leaving<'_> {
    fn drop(&mut self) {
        let mut watchers = self.0.0.lock();
        if watchers.get(&self.1).is_some_and(|waiting| waiting.iter().all(oneshot::Sender::is_closed)) {
            watchers.remove(&self.1);
        }
    }
}
