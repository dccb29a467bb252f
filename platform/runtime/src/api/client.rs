//! The caller's end of an API: a function call or an HTTP request, as the module is placed just now.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Answer, Answers, Api, Batch};
use crate::Error;
use crate::host::{Placement, Slot};

const DEADLINE: Duration = Duration::from_secs(5);

pub struct Client<A: ?Sized> {
    slot: Arc<Slot>,
    api: PhantomData<fn() -> Arc<A>>,
}

impl<A: Api + ?Sized> Client<A> {
    pub(crate) fn new(slot: Arc<Slot>) -> Self {
        Self { slot, api: PhantomData }
    }

    /// Never retries: that is for the one layer above that knows how long to keep trying.
    #[doc(hidden)]
    pub async fn call<I, T, R, F>(
        &self,
        operation: &str,
        batch: Batch<I>,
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
        let call = async move {
            let answers: Answers<T, R> = match &*self.slot.placement() {
                // Its own task, so that a caller who stops waiting does not stop the work half done.
                Placement::Local(instance) => {
                    tokio::spawn(local(instance.api()?, batch)).await.map_err(Error::fault)?
                }
                Placement::Remote(peer) => peer.call(operation, serde_json::to_vec(&batch)?).await?,
                Placement::Stopped => return Err(self.slot.stopped()),
            };
            if answers.len() != items {
                return Err(Error::fault(format!("{module} gave {} answers to {items} items", answers.len())));
            }
            Ok(answers)
        };
        let outcome = tokio::time::timeout(DEADLINE, call).await;
        Answer::each(items, outcome.unwrap_or_else(|_| Err(Error::timed_out(module))))
    }
}
