use std::collections::VecDeque;

use banyan_platform::api::{Answers, Batch, Scan, only};
use banyan_platform::{Result, Trace};
use banyan_types::OrderId;

const PAGE: u16 = 1_000;

/// One module's records in the order of their order ids, with a page in memory at a time.
pub(crate) struct Pages<T, F> {
    scan: F,
    id: fn(&T) -> OrderId,
    page: VecDeque<T>,
    after: Option<OrderId>,
    /// A busy shop never gives an empty page, so a short one that reaches this far ends it too.
    began_at: OrderId,
    has_ended: bool,
}

impl<T, F: Fn(Batch<Scan<OrderId>>) -> A, A: Future<Output = Answers<Vec<T>>>> Pages<T, F> {
    pub(crate) fn new(scan: F, id: fn(&T) -> OrderId) -> Self {
        Self { scan, id, page: VecDeque::new(), after: None, began_at: OrderId::generate(), has_ended: false }
    }

    pub(crate) async fn next_id(&mut self) -> Result<Option<OrderId>> {
        if self.page.is_empty() && !self.has_ended {
            let scan = Trace::start().with(Scan { after: self.after, limit: PAGE });
            self.page = only((self.scan)(vec![scan]).await).done()?.into();
            self.after = self.page.back().map(self.id);
            self.has_ended = self.after.is_none_or(|last| last > self.began_at && self.page.len() < PAGE.into());
        }
        Ok(self.page.front().map(self.id))
    }

    /// The next record, if it is that order's.
    pub(crate) fn take(&mut self, id: OrderId) -> Option<T> {
        self.page.pop_front_if(|record| (self.id)(record) == id)
    }
}
