//! Group commit. A transaction costs far more than a row, so a [`Batcher`] hands its work whatever
//! queued up during the previous batch. There is no timer: a lone item goes at once.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::error::catching;
use crate::{Error, Result};

/// Limits by weight, which is about the number of rows or lines that an item stands for.
const BATCH_WEIGHT: usize = 5_000;
const QUEUE_WEIGHT: usize = 200_000;

/// Any `async fn(&State, &[Item]) -> Result<Vec<Reply>>` that gives one reply an item, in order.
///
/// It must cope with one key standing twice. If it fails it must have changed nothing, or be safe
/// to repeat, because the items are then tried again in smaller groups to find the bad one.
pub trait Work<'a, S: 'a, I: 'a, O>: Fn(&'a S, &'a [I]) -> Self::Future + Send + Sync + 'static {
    type Future: Future<Output = Result<Vec<O>>> + Send + 'a;
}

impl<'a, S: 'a, I: 'a, O, F, Fut> Work<'a, S, I, O> for F
where
    F: Fn(&'a S, &'a [I]) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<Vec<O>>> + Send + 'a,
{
    type Future = Fut;
}

pub struct Batcher<I, O> {
    shared: Arc<Shared<I, O>>,
    weigh: fn(&I) -> usize,
}

type Run<I, O> = dyn for<'a> Fn(&'a [I]) -> BoxFuture<'a, Result<Vec<O>>> + Send + Sync;

struct Shared<I, O> {
    run: Box<Run<I, O>>,
    queue: Mutex<Queue<I, O>>,
    full: tokio::sync::Notify,
}

struct Queue<I, O> {
    waiting: VecDeque<(I, usize, oneshot::Sender<Result<O>>)>,
    weight: usize,
    most_items: usize,
    usual: usize,
    want: usize,
    draining: bool,
}

impl<I: Send + Sync + 'static, O: Send + 'static> Batcher<I, O> {
    pub fn new<S: Send + Sync + 'static>(state: S, work: impl for<'a> Work<'a, S, I, O>) -> Self {
        let job = Arc::new((state, work));
        let run: Box<Run<I, O>> = Box::new(move |items| {
            let job = Arc::clone(&job);
            Box::pin(async move { (job.1)(&job.0, items).await })
        });
        let queue = Mutex::new(Queue {
            waiting: VecDeque::new(),
            weight: 0,
            most_items: usize::MAX,
            usual: 0,
            want: usize::MAX,
            draining: false,
        });
        Self { shared: Arc::new(Shared { run, queue, full: Default::default() }), weigh: |_| 1 }
    }

    /// For items that differ in size.
    pub fn weighing(self, weigh: fn(&I) -> usize) -> Self {
        Self { weigh, ..self }
    }

    /// For the first stage of a pipeline. Callers who are answered together come back together, and as
    /// one batch they would keep only one stage busy at a time.
    pub fn at_most(self, items: usize) -> Self {
        self.shared.queue.lock().most_items = if knob(4) > 0 { knob(4) } else { items };
        self
    }

    pub async fn submit(&self, item: I) -> Result<O> {
        self.submit_all([item]).await.pop().expect("one reply an item")
    }

    /// Answers once the items' batch has ended. They are worked on even if the caller leaves.
    pub async fn submit_all(&self, items: impl IntoIterator<Item = I>) -> Vec<Result<O>> {
        let receipts = self.enqueue(items);
        let mut replies = Vec::with_capacity(receipts.len());
        for receipt in receipts {
            replies.push(receipt.await.unwrap_or_else(|_| Err(Error::unavailable("too much work is waiting"))));
        }
        replies
    }

    fn enqueue(&self, items: impl IntoIterator<Item = I>) -> Vec<oneshot::Receiver<Result<O>>> {
        let mut queue = self.shared.queue.lock();
        let enqueue = |item| {
            let (reply, receipt) = oneshot::channel();
            if queue.weight < QUEUE_WEIGHT {
                let weight = (self.weigh)(&item).max(1);
                queue.weight += weight;
                queue.waiting.push_back((item, weight, reply));
            }
            receipt
        };
        let receipts = items.into_iter().map(enqueue).collect();
        if queue.waiting.len() >= queue.want {
            queue.want = usize::MAX;
            self.shared.full.notify_one();
        }
        if !queue.waiting.is_empty() && !std::mem::replace(&mut queue.draining, true) {
            tokio::spawn(Arc::clone(&self.shared).drain());
        }
        receipts
    }
}

impl<I: Sync, O: Send> Shared<I, O> {
    async fn drain(self: Arc<Self>) {
        loop {
            self.gather().await;
            let Some((items, callers)) = self.next_batch() else { break };
            for (caller, reply) in callers.into_iter().zip(self.run_isolating(&items).await) {
                // A caller that has left needs no reply.
                let _ = caller.send(reply);
            }
        }
    }

    async fn gather(&self) {
        let (most, usual) = {
            let q = self.queue.lock();
            (q.most_items, q.usual)
        };
        let first = most != usize::MAX;
        let mut calm = 0;
        let mut seen = self.queue.lock().waiting.len();
        if seen == 0 {
            return;
        }
        while calm < knob(if first { 0 } else { 1 }) && seen < most.min(1000) {
            tokio::task::yield_now().await;
            let now = self.queue.lock().waiting.len();
            calm = if now == seen { calm + 1 } else { 0 };
            seen = now;
        }
        if first && knob(2) > 0 && usual >= 8 {
            let want = (usual * knob(3) / 100).min(most);
            let until = tokio::time::Instant::now() + std::time::Duration::from_millis(knob(2) as u64);
            loop {
                {
                    let mut q = self.queue.lock();
                    if q.waiting.len() >= want {
                        break;
                    }
                    q.want = want;
                }
                if tokio::time::timeout_at(until, self.full.notified()).await.is_err() {
                    break;
                }
            }
        }
    }

    #[expect(clippy::type_complexity, reason = "items and their callers, side by side")]
    fn next_batch(&self) -> Option<(Vec<I>, Vec<oneshot::Sender<Result<O>>>)> {
        let mut queue = self.queue.lock();
        let (mut items, mut callers, mut taken) = (Vec::new(), Vec::new(), 0);
        while taken < BATCH_WEIGHT
            && items.len() < queue.most_items
            && let Some((item, weight, caller)) = queue.waiting.pop_front()
        {
            taken += weight;
            items.push(item);
            callers.push(caller);
        }
        queue.weight -= taken;
        if !items.is_empty() {
            queue.usual = items.len().max(queue.usual * 7 / 8);
        }
        queue.draining = !items.is_empty();
        queue.draining.then_some((items, callers))
    }

    /// Halves a group that fails until the bad item stands alone. An outage is nobody's fault.
    async fn run_isolating(&self, items: &[I]) -> Vec<Result<O>> {
        let mut replies = Vec::with_capacity(items.len());
        let mut groups = vec![items];
        while let Some(group) = groups.pop() {
            let run = async {
                let answers = (self.run)(group).await?;
                assert_eq!(answers.len(), group.len(), "batch work gives one reply an item");
                Ok(answers)
            };
            match catching(run).await {
                Ok(answers) => replies.extend(answers.into_iter().map(Ok)),
                Err(error) if error.is_outage() || group.len() == 1 => {
                    replies.extend(group.iter().map(|_| Err(error.clone())));
                }
                Err(_) => {
                    let (first, second) = group.split_at(group.len() / 2);
                    groups.extend([second, first]);
                }
            }
        }
        replies
    }
}

pub fn knob(n: usize) -> usize {
    static K: std::sync::LazyLock<Vec<usize>> = std::sync::LazyLock::new(|| {
        std::env::var("K").unwrap_or_default().split(',').filter_map(|k| k.parse().ok()).collect()
    });
    K.get(n).copied().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use futures_util::future::join_all;

    use super::*;

    type Seen = Arc<Mutex<Vec<Vec<usize>>>>;

    async fn double(seen: &Seen, items: &[usize]) -> Result<Vec<usize>> {
        seen.lock().push(items.to_vec());
        assert!(!items.contains(&666));
        match items {
            _ if items.contains(&13) => Err(Error::fault("unlucky")),
            _ if items.contains(&503) => Err(Error::unavailable("down")),
            _ => Ok(items.iter().map(|item| item * 2).collect()),
        }
    }

    fn batcher() -> (Batcher<usize, usize>, Seen) {
        let seen = Seen::default();
        (Batcher::new(Arc::clone(&seen), double), seen)
    }

    #[tokio::test]
    async fn what_waits_together_runs_together() {
        let (batcher, seen) = batcher();
        assert_eq!(join_all([1, 2, 3].map(|item| batcher.submit(item))).await, [Ok(2), Ok(4), Ok(6)]);
        assert_eq!(*seen.lock(), [[1, 2, 3]]);
    }

    #[tokio::test]
    async fn a_batch_can_be_limited_by_count() {
        let (batcher, seen) = batcher();
        batcher.at_most(2).submit_all([1, 2, 3]).await;
        assert_eq!(*seen.lock(), [vec![1, 2], vec![3]]);
    }

    #[tokio::test]
    async fn a_bad_item_fails_alone() {
        let replies = batcher().0.submit_all([1, 13, 2, 666, 3]).await;
        assert_eq!(replies.into_iter().map(Result::ok).collect::<Vec<_>>(), [Some(2), None, Some(4), None, Some(6)]);
    }

    #[tokio::test]
    async fn an_outage_is_not_tried_again() {
        let (batcher, seen) = batcher();
        assert!(batcher.submit_all([1, 503, 2]).await.iter().all(Result::is_err));
        assert_eq!(seen.lock().len(), 1);
    }

    #[tokio::test]
    async fn a_caller_that_leaves_cancels_nothing() {
        let (batcher, seen) = batcher();
        assert_eq!(batcher.submit(1).now_or_never(), None);
        batcher.submit(2).await.unwrap();
        assert_eq!(seen.lock().concat(), [1, 2]);
    }

    #[tokio::test]
    async fn batches_and_the_queue_are_bounded_by_weight() {
        let (batcher, seen) = batcher();
        let replies = batcher.weighing(|_| BATCH_WEIGHT / 2).submit_all([1; 100]).await;
        assert_eq!(replies.iter().flatten().count(), 2 * QUEUE_WEIGHT / BATCH_WEIGHT);
        assert!(seen.lock().iter().all(|batch| batch.len() == 2));
    }
}
