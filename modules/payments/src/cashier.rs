//! Commits what is wanted of a payment, runs its errand at the gateway, and records the report.
//!
//! Nothing here retries. An errand whose outcome is unknown stays open, and is run again when its
//! caller asks again or the reconciler comes by.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use banyan_platform::batch::Batcher;
use banyan_platform::db::{Db, column};
use banyan_platform::{Error, Result, Trace, Traced};
use banyan_types::OrderId;
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::TaskTracker;

use crate::gateway::{Errand, Gateway, Report};
use crate::intent::{Intent, Revision};
use crate::ledger::{self, Entry};

/// How long a batch waits for the gateway. Slower items are answered `pending`, so they hold up no other.
const PATIENCE: Duration = Duration::from_millis(25);

type Busy = Arc<Mutex<HashSet<OrderId>>>;
type Call = JoinHandle<Result<Report>>;

#[derive(Clone)]
pub(crate) struct Cashier {
    pub db: Db,
    gateway: Arc<dyn Gateway>,
    intend: Arc<Batcher<Traced<Intent>, Intent>>,
    revise: Arc<Batcher<Traced<Entry>, Option<Intent>>>,
    /// Orders for which this process is calling the gateway.
    busy: Busy,
    tasks: TaskTracker,
}

impl Cashier {
    pub(crate) fn new(db: Db, gateway: Arc<dyn Gateway>, tasks: TaskTracker) -> Self {
        let intend = Arc::new(Batcher::new(db.clone(), ledger::intend));
        let revise = Arc::new(Batcher::new(db.clone(), ledger::revise));
        Self { db, gateway, intend, revise, busy: Busy::default(), tasks }
    }

    /// Stores the payments that are new, and takes each as far as the gateway will go promptly.
    pub(crate) async fn open(&self, wanted: Vec<Traced<Intent>>) -> Vec<Result<Option<Intent>>> {
        let traces = column(&wanted, |it| it.trace);
        let intents = self.intend.submit_all(wanted).await;
        self.pursue(&traces, intents.into_iter().map(|intent| intent.map(Some)).collect()).await
    }

    /// Likewise for payments that exist. `None` for one that does not.
    pub(crate) async fn change(&self, changes: Vec<Traced<(OrderId, Revision)>>) -> Vec<Result<Option<Intent>>> {
        let traces = column(&changes, |it| it.trace);
        let entry = |Traced { trace, item: (order, revision) }| trace.with(Entry::new(order, revision));
        self.pursue(&traces, self.revise.submit_all(changes.into_iter().map(entry)).await).await
    }

    async fn pursue(&self, traces: &[Trace], mut intents: Vec<Result<Option<Intent>>>) -> Vec<Result<Option<Intent>>> {
        // One report can open another errand: a charge that comes through may be due for a refund.
        let mut open: Vec<usize> = (0..intents.len()).collect();
        while !open.is_empty() {
            let start = |index: usize| Some((index, self.start(intents[index].as_ref().ok()?.as_ref()?)?));
            let calls: Vec<_> = open.drain(..).filter_map(start).collect();
            let (deadline, mut answered, mut entries) = (Instant::now() + PATIENCE, Vec::new(), Vec::new());
            for (index, (order, mut call)) in calls {
                match timeout_at(deadline, &mut call).await.map(|joined| joined.map_err(Error::fault)?) {
                    Ok(Ok(report)) => {
                        answered.push(index);
                        let seen = intents[index].clone().ok().flatten();
                        entries.push(traces[index].with(Entry { seen, ..Entry::new(order, Revision::Hear(report)) }));
                    }
                    Ok(Err(error)) => intents[index] = Err(error),
                    Err(_) => self.finish_later(traces[index], order, call, intents[index].clone().ok().flatten()),
                }
            }
            for (index, recorded) in answered.into_iter().zip(self.revise.submit_all(entries).await) {
                if recorded != intents[index] {
                    open.push(index);
                }
                intents[index] = recorded;
            }
        }
        intents
    }

    fn finish_later(&self, trace: Trace, order: OrderId, call: Call, before: Option<Intent>) {
        let cashier = self.clone();
        self.tasks.spawn(async move {
            let finished = async {
                let intent = cashier.hear(trace, order, call).await?;
                if Some(&intent) == before.as_ref() { Ok(intent) } else { cashier.see_through(trace, intent).await }
            };
            if let Err(error) = finished.await {
                trace.log(|| tracing::warn!(%order, %error, "a payment's outcome is still unknown"));
            }
        });
    }

    /// Runs a payment's errands, however long they take, for as long as each brings it further.
    pub(crate) async fn see_through(&self, trace: Trace, mut intent: Intent) -> Result<Intent> {
        while let Some((order, call)) = self.start(&intent) {
            let before = std::mem::replace(&mut intent, self.hear(trace, order, call).await?);
            if intent == before {
                break;
            }
        }
        Ok(intent)
    }

    /// Asks the gateway how a payment stands, and does whatever is then due.
    pub(crate) async fn review(&self, trace: Trace, order: OrderId, reference: String) -> Result<()> {
        let report = self.gateway.run(order, Errand::Look { reference }).await?;
        self.see_through(trace, self.record(trace, order, Revision::Hear(report)).await?).await.map(drop)
    }

    /// Makes a change that those who were told `pending` should hear of.
    pub(crate) async fn record(&self, trace: Trace, order: OrderId, revision: Revision) -> Result<Intent> {
        let entry = Entry { awaited: true, ..Entry::new(order, revision) };
        self.revise.submit(trace.with(entry)).await?.ok_or_else(|| Error::not_found("payment"))
    }

    async fn hear(&self, trace: Trace, order: OrderId, call: Call) -> Result<Intent> {
        self.record(trace, order, Revision::Hear(call.await.map_err(Error::fault)??)).await
    }

    /// Runs the intent's errand as a task of its own, unless it has none or is running already.
    fn start(&self, intent: &Intent) -> Option<(OrderId, Call)> {
        let (order, errand) = (intent.payment.id, intent.errand()?);
        let turn = self.busy.lock().insert(order).then(|| Turn(Arc::clone(&self.busy), order))?;
        let gateway = Arc::clone(&self.gateway);
        let call = async move {
            let _turn = turn;
            gateway.run(order, errand).await
        };
        Some((order, tokio::spawn(call)))
    }
}

struct Turn(Busy, OrderId);

impl Drop for Turn {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
    }
}
