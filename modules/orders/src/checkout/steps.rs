//! What each step of the checkout asks of the warehouse and of payments.

use std::sync::Arc;

use banyan_orders_api::Order;
use banyan_payments_api::{Charge, Charged, NotCharged, PaymentsApi, Refund, Refunded};
use banyan_platform::api::{Answer, Answers, Batch};
use banyan_platform::batch::Batcher;
use banyan_platform::db::column;
use banyan_platform::saga::{Progress, Revision, Saga, Then};
use banyan_platform::{Result, Time, Trace, now};
use banyan_warehouse_api::{Item, NotReserved, RequestShipment, Reserve, WarehouseApi};

use super::rules::{Attempt, Outcome};
use super::{Checkout, Deadlines, Step};
use crate::order::Aggregate;
use crate::store::Store;

pub(crate) struct CheckoutSaga {
    store: Store,
    save: Batcher<Aggregate, Option<Aggregate>>,
    warehouse: Arc<dyn WarehouseApi>,
    payments: Arc<dyn PaymentsApi>,
    deadlines: Deadlines,
}

impl CheckoutSaga {
    pub(crate) fn new(
        store: Store,
        warehouse: Arc<dyn WarehouseApi>,
        payments: Arc<dyn PaymentsApi>,
        deadlines: Deadlines,
    ) -> Self {
        let save = Batcher::new(store.clone(), save).weighing(|saved| saved.order.lines.len());
        Self { store, save, warehouse, payments, deadlines }
    }

    async fn ask(&self, step: Step, orders: &[Aggregate]) -> Vec<Outcome> {
        let not_reserved = |refusal| match refusal {
            NotReserved::OutOfStock => Outcome::Refused,
            NotReserved::Released => Outcome::Overtaken,
        };
        match step {
            Step::Reserve => {
                let batch = batch(orders, |order, _| {
                    let items = order.lines.iter().map(|line| Item { sku: line.sku.clone(), quantity: line.quantity });
                    Reserve { order_id: order.id, items: items.collect() }
                });
                outcomes(self.warehouse.reserve(batch).await, |()| Outcome::Done, not_reserved)
            }
            Step::Charge => {
                let batch = batch(orders, |order, checkout| Charge {
                    order_id: order.id,
                    amount: order.total,
                    token: checkout.token.clone().expect("the token is kept until the charge is decided"),
                });
                let done = |charged| match charged {
                    Charged::Captured | Charged::Authorized => Outcome::Done,
                    Charged::Pending => Outcome::Waiting,
                    Charged::RequiresAction(action) => Outcome::NeedsBuyer(action),
                };
                let refused = |refusal| match refusal {
                    NotCharged::Declined => Outcome::Refused,
                    NotCharged::Withdrawn => Outcome::Overtaken,
                };
                outcomes(self.payments.charge(batch).await, done, refused)
            }
            Step::RequestShipment => {
                let batch = batch(orders, |order, _| RequestShipment {
                    order_id: order.id,
                    address: order.shipping_address.as_ref().clone(),
                });
                outcomes(self.warehouse.request_shipment(batch).await, |()| Outcome::Done, not_reserved)
            }
            Step::Release => {
                let batch = batch(orders, |order, _| order.id);
                outcomes(self.warehouse.release(batch).await, |()| Outcome::Done, |_| Outcome::Refused)
            }
            Step::Refund => {
                let batch = batch(orders, |order, _| Refund { order_id: order.id, amount: order.total });
                let done = |refunded| if refunded == Refunded::Fully { Outcome::Done } else { Outcome::Waiting };
                outcomes(self.payments.refund(batch).await, done, |never| match never {})
            }
        }
    }
}

fn batch<T>(orders: &[Aggregate], request: impl Fn(&Order, &Checkout) -> T) -> Batch<T> {
    column(orders, |it| it.cause.with(request(&it.order, it.checkout.as_ref().expect("a checkout is running"))))
}

fn outcomes<T, R>(answers: Answers<T, R>, done: fn(T) -> Outcome, refused: fn(R) -> Outcome) -> Vec<Outcome> {
    let outcome = |answer| match answer {
        Answer::Done(reply) => done(reply),
        Answer::Refused(refusal) => refused(refusal),
        Answer::Unknown(error) => Outcome::Unknown(error),
    };
    answers.into_iter().map(outcome).collect()
}

impl Saga for CheckoutSaga {
    type Subject = Aggregate;
    type Step = Step;

    const NAME: &'static str = "checkout";

    fn revision(it: &Aggregate) -> Revision {
        (it.order.id.0, it.order.version)
    }

    fn cause(it: &Aggregate) -> Trace {
        it.cause
    }

    fn progress(it: &Aggregate) -> Option<&Progress<Step>> {
        it.checkout.as_ref().map(|checkout| &checkout.progress)
    }

    async fn perform(&self, step: Step, orders: &mut [Aggregate]) -> Vec<Then> {
        let began = now();
        let outcomes = self.ask(step, orders).await;
        let attempt = Attempt { began, ended: now(), deadlines: self.deadlines };
        orders.iter_mut().zip(outcomes).map(|(order, outcome)| order.advance(outcome, attempt)).collect()
    }

    async fn save(&self, orders: Vec<Aggregate>) -> Vec<Result<Option<Aggregate>>> {
        self.save.submit_all(orders).await
    }

    async fn claim(&self, now: Time, until: Time, limit: i64) -> Result<Vec<Aggregate>> {
        self.store.claim(now, until, limit).await
    }
}

async fn save(store: &Store, orders: &[Aggregate]) -> Result<Vec<Option<Aggregate>>> {
    let mut tx = store.db.begin().await?;
    let saved = store.update(&mut tx, orders).await?;
    tx.commit().await?;
    let going_on = |(it, saved): (&Aggregate, bool)| (saved && it.checkout.is_some()).then(|| it.clone().saved());
    Ok(orders.iter().zip(saved).map(going_on).collect())
}
