//! The caller's end of an API: a function call or an HTTP request, as the module is placed just now.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Answer, Answers, Api, Batch};
use crate::host::{Placement, Slot};
use crate::outbound::Repeat;
use crate::span::{SpanKind, enter_each};
use crate::{Error, deadline};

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
        let call = async move {
            let answers: Answers<T, R> = match &*self.slot.placement() {
                Placement::Local(instance) => {
                    // Its own task, so that a caller who stops waiting does not stop the work half done.
                    let work = tokio::time::timeout(time, tokio::spawn(local(instance.api()?, batch)));
                    work.await.map_err(|_| Error::timed_out(module))?.map_err(Error::fault)?
                }
                Placement::Remote(peer) => peer.call(operation, (time, repeat), serde_json::to_vec(&batch)?).await?,
                Placement::Stopped => return Err(self.slot.stopped()),
            };
            if answers.len() != items {
                return Err(Error::fault(format!("{module} gave {} answers to {items} items", answers.len())));
            }
            Ok(answers)
        };
        Answer::each(items, call.await)
    }
}
