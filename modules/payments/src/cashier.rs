//! Serves the API: commit the intent, run its errand at the gateway, record the report.
//!
//! Nothing here retries. A caller that got `pending` or no answer asks again, and the errand that
//! is still open is run again under the same idempotency key.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use banyan_payments_api::{Charge, Charged, NotCharged, PaymentsApi, Refund, Refunded};
use banyan_platform::api::{Answer, Answers, Batch};
use banyan_platform::batch::Batcher;
use banyan_platform::db::Db;
use banyan_platform::{Error, Result, Time, Trace, Traced, now};
use banyan_types::OrderId;
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::TaskTracker;

use crate::gateway::{Gateway, Report};
use crate::intent::{Errand, Intent};
use crate::ledger::{self, News};

/// How long a batch waits for the gateway. Slower items are answered `pending`, so they hold up no other.
const PATIENCE: Duration = Duration::from_millis(25);

type Busy = Arc<Mutex<HashSet<OrderId>>>;

pub(crate) struct Cashier {
    gateway: Arc<dyn Gateway>,
    intend: Batcher<Traced<Intent>, Intent>,
    record: Arc<Batcher<Traced<News>, Intent>>,
    /// Orders for which this process is calling the gateway.
    busy: Busy,
    tasks: TaskTracker,
}

#[async_trait]
impl PaymentsApi for Cashier {
    async fn charge(&self, batch: Batch<Charge>) -> Answers<Charged, NotCharged> {
        let intents = self.pursue(&batch, Intent::to_charge).await.into_iter();
        intents.map(|intent| intent.map_or_else(Answer::from, |intent| intent.charged().into())).collect()
    }

    async fn refund(&self, batch: Batch<Refund>) -> Answers<Refunded> {
        let intents = self.pursue(&batch, Intent::withdrawn).await.into_iter();
        intents.map(|intent| intent.map_or_else(Answer::from, |intent| Answer::Done(intent.refunded()))).collect()
    }
}

impl Cashier {
    pub(crate) fn new(db: Db, gateway: Arc<dyn Gateway>, tasks: TaskTracker) -> Self {
        let (intend, record) = (Batcher::new(db.clone(), ledger::intend), Arc::new(Batcher::new(db, ledger::record)));
        Self { gateway, intend, record, busy: Busy::default(), tasks }
    }

    /// Takes each payment as far as the gateway will go promptly.
    async fn pursue<R>(&self, batch: &Batch<R>, intent: fn(&R, Time) -> Intent) -> Vec<Result<Intent>> {
        let now = now();
        let wanted: Vec<_> = batch.iter().map(|request| request.trace.with(intent(request, now))).collect();
        let mut intents = self.intend.submit_all(wanted).await;
        // One report can open another errand: a charge that comes through may be due for a refund.
        let mut open: Vec<usize> = (0..batch.len()).collect();
        while !open.is_empty() {
            let start = |index: usize| Some((index, self.start(intents[index].as_ref().ok()?)?));
            let calls: Vec<_> = open.drain(..).filter_map(start).collect();
            let (deadline, mut answered, mut news) = (Instant::now() + PATIENCE, Vec::new(), Vec::new());
            for (index, (order, mut call)) in calls {
                let trace = batch[index].trace;
                match timeout_at(deadline, &mut call).await.map(|joined| joined.map_err(Error::fault)?) {
                    Ok(Ok(report)) => {
                        answered.push(index);
                        news.push(trace.with(News { order, report, late: false }));
                    }
                    Ok(Err(error)) => intents[index] = Err(error),
                    Err(_) => self.record_late(trace, order, call),
                }
            }
            for (index, recorded) in answered.into_iter().zip(self.record.submit_all(news).await) {
                if recorded != intents[index] {
                    open.push(index);
                }
                intents[index] = recorded;
            }
        }
        intents
    }

    /// Runs the intent's errand as a task of its own, unless it has none or is running already.
    fn start(&self, intent: &Intent) -> Option<(OrderId, JoinHandle<Result<Report>>)> {
        let (order, errand) = (intent.payment.id, intent.errand()?);
        let turn = self.busy.lock().insert(order).then(|| Turn(Arc::clone(&self.busy), order))?;
        let gateway = Arc::clone(&self.gateway);
        let call = async move {
            let _turn = turn;
            match errand {
                Errand::Charge(amount, token) => gateway.charge(order, amount, &token).await,
                Errand::Cancel { reference } => gateway.cancel(order, &reference).await,
                Errand::Refund { reference, amount } => gateway.refund(order, &reference, amount).await,
            }
        };
        Some((order, tokio::spawn(call)))
    }

    fn record_late(&self, trace: Trace, order: OrderId, call: JoinHandle<Result<Report>>) {
        let record = Arc::clone(&self.record);
        self.tasks.spawn(async move {
            let recorded = async {
                let report = call.await.map_err(Error::fault)??;
                record.submit(trace.with(News { order, report, late: true })).await
            };
            if let Err(error) = recorded.await {
                tracing::warn!(%order, %error, "a payment's outcome is still unknown");
            }
        });
    }
}

struct Turn(Busy, OrderId);

impl Drop for Turn {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
    }
}
