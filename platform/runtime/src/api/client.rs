//! The caller's end of an API: a function call or an HTTP request, as the module is placed just now.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};

use super::{Answer, Answers, Api, Batch, Canary, Peer, has_failed};
use crate::host::{Instance, Placement, Slot};
use crate::outbound::Repeat;
use crate::span::{SpanKind, enter_each};
use crate::{Error, Result, deadline};

/// For a caller that has set no deadline of its own.
const DEADLINE: Duration = Duration::from_secs(5);

pub struct Client<A: ?Sized> {
    slot: Arc<Slot>,
    api: PhantomData<fn() -> Arc<A>>,
}

impl<A: Api + ?Sized> Client<A> {
    pub(crate) fn new(slot: Arc<Slot>) -> Self {
        Self { slot, api: PhantomData }
    }

    #[doc(hidden)]
    pub async fn call<I, T, R, F>(
        &self,
        (operation, repeat): (&str, Repeat),
        mut batch: Batch<I>,
        local: fn(Arc<A>, Batch<I>) -> F,
    ) -> Answers<T, R>
    where
        I: Serialize,
        T: DeserializeOwned + Send + 'static,
        R: DeserializeOwned + Send + 'static,
        F: Future<Output = Answers<T, R>> + Send + 'static,
    {
        let (module, items) = (self.slot.module().name, batch.len());
        if items == 0 {
            return Vec::new();
        }
        let _spans = enter_each(&mut batch, SpanKind::Client, format_args!("{module}.{operation}"));
        let time = deadline::remaining().unwrap_or(DEADLINE);
        let call = Call { module, operation, repeat, time, due: Instant::now() + time, local };
        match &*self.slot.placement() {
            // The platform's own APIs are the same on both sides, and a feed's long poll says nothing of speed.
            Placement::Split(instance, canary) if !A::MODULE.is_empty() => {
                Box::pin(call.split(instance, canary, batch)).await
            }
            Placement::Local(instance) | Placement::Split(instance, _) => call.here(instance, batch).await,
            Placement::Remote(peer) => call.there(peer, time, (items, serde_json::to_vec(&batch))).await,
            Placement::Stopped => Answer::each(items, Err(self.slot.stopped())),
        }
    }
}

struct Call<'a, A: ?Sized, I, F> {
    module: &'static str,
    operation: &'a str,
    repeat: Repeat,
    time: Duration,
    due: Instant,
    local: fn(Arc<A>, Batch<I>) -> F,
}

impl<A, I, T, R, F> Call<'_, A, I, F>
where
    A: Api + ?Sized,
    I: Serialize,
    T: DeserializeOwned + Send + 'static,
    R: DeserializeOwned + Send + 'static,
    F: Future<Output = Answers<T, R>> + Send + 'static,
{
    async fn here(&self, instance: &Instance, batch: Batch<I>) -> Answers<T, R> {
        let (items, began) = (batch.len(), Instant::now());
        let answers = async {
            // Its own task, so that a caller who stops waiting does not stop the work half done.
            let work = timeout_at(self.due, tokio::spawn((self.local)(instance.api()?, batch)));
            work.await.map_err(|_| Error::timed_out(self.module))?.map_err(Error::fault)
        };
        let answers = self.one_each(items, answers.await);
        if !A::MODULE.is_empty() {
            instance.meter.record(began.elapsed(), has_failed(&answers));
        }
        answers
    }

    async fn there(&self, peer: &Peer, time: Duration, batch: (usize, serde_json::Result<Vec<u8>>)) -> Answers<T, R> {
        let (items, body) = batch;
        let answers =
            async { Ok(serde_json::from_slice(&peer.call(self.operation, (time, self.repeat), body?).await?)?) };
        self.one_each(items, answers.await)
    }

    /// A batch mixes many callers, so each item goes the way of the request that caused it.
    async fn split(&self, instance: &Instance, canary: &Canary, batch: Batch<I>) -> Answers<T, R> {
        let (mut sides, mut ours, mut theirs) = (Vec::new(), Vec::new(), Vec::new());
        for item in batch {
            let is_taken = canary.takes(item.trace.id);
            sides.push(usize::from(is_taken));
            if is_taken { theirs.push(item) } else { ours.push(item) }
        }
        let ours = async { if ours.is_empty() { Vec::new() } else { self.here(instance, ours).await } };
        let (ours, theirs) = tokio::join!(ours, self.on_trial(instance, canary, theirs));
        let mut answers = [ours.into_iter(), theirs.into_iter()];
        sides.into_iter().filter_map(|side| answers[side].next()).collect()
    }

    /// Operations are idempotent, so what the candidate leaves unknown is asked of the local module.
    async fn on_trial(&self, instance: &Instance, canary: &Canary, batch: Batch<I>) -> Answers<T, R> {
        if batch.is_empty() {
            return Vec::new();
        }
        let (began, time) = (Instant::now(), canary.patience().min(self.time / 2));
        let answers = self.there(canary.peer(), time, (batch.len(), serde_json::to_vec(&batch))).await;
        if !has_failed(&answers) {
            canary.record(false, Some(began.elapsed()));
            return answers;
        }
        let answers = self.here(instance, batch).await;
        // What fails here as well is not the candidate's fault.
        if !has_failed(&answers) {
            canary.record(true, None);
        }
        answers
    }

    fn one_each(&self, items: usize, answers: Result<Answers<T, R>>) -> Answers<T, R> {
        let miscount = |given| Error::fault(format!("{} gave {given} answers to {items} items", self.module));
        Answer::each(items, answers.and_then(|all| if all.len() == items { Ok(all) } else { Err(miscount(all.len())) }))
    }
}
