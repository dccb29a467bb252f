//! What each step of the checkout asks of the warehouse and of payments.

use std::sync::Arc;

use banyan_orders_api::Order;
use banyan_payments_api::{Charge, Charged, NotCharged, PaymentsApi, Refund, Refunded};
use banyan_platform::api::{Answer, Answers, Batch};
use banyan_platform::batch::Batcher;
use banyan_platform::db::column;
use banyan_platform::saga::{Census, Progress, Revision, Saga, Then};
use banyan_platform::{Result, Time, Trace, now};
use banyan_warehouse_api::{Item, NotReserved, RequestShipment, Reserve, WarehouseApi};

use super::rules::{Attempt, Outcome};
use super::{Checkout, Step, store};
use crate::order::{Aggregate, Store};
use crate::settings::Settings;
use crate::stuck::REFUND_FAILED;

pub(crate) struct CheckoutSaga {
    store: Store,
    save: Batcher<Aggregate, Option<Aggregate>>,
    warehouse: Arc<dyn WarehouseApi>,
    payments: Arc<dyn PaymentsApi>,
    settings: Arc<Settings>,
}

impl CheckoutSaga {
    pub(crate) fn new(
        store: Store,
        warehouse: Arc<dyn WarehouseApi>,
        payments: Arc<dyn PaymentsApi>,
        settings: Arc<Settings>,
    ) -> Self {
        let save = Batcher::new(store.clone(), store::save).weighing(|saved| saved.order.lines.len());
        Self { store, save, warehouse, payments, settings }
    }

    async fn ask(&self, step: Step, orders: &[Aggregate]) -> Vec<Outcome> {
        let not_reserved = |refusal| match refusal {
            NotReserved::OutOfStock => Outcome::Refused,
            NotReserved::Released => Outcome::Overtaken,
        };
        let charged = |charged| match charged {
            Charged::Captured => Outcome::Done,
            Charged::Authorized => Outcome::Authorized,
            Charged::Pending => Outcome::Waiting,
            Charged::RequiresAction(action) => Outcome::NeedsBuyer(action),
        };
        let not_charged = |refusal| match refusal {
            NotCharged::Declined => Outcome::Refused,
            NotCharged::Withdrawn => Outcome::Overtaken,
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
                outcomes(self.payments.charge(batch).await, charged, not_charged)
            }
            Step::Capture => {
                outcomes(self.payments.capture(batch(orders, |order, _| order.id)).await, charged, not_charged)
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
                let done = |refunded| match refunded {
                    Refunded::Fully => Outcome::Done,
                    Refunded::Pending => Outcome::Waiting,
                    Refunded::Failed => Outcome::Failed(REFUND_FAILED.to_owned()),
                };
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
        Answer::Unknown(error) => Outcome::Failed(error),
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
        let attempt = Attempt { began, ended: now(), settings: &self.settings };
        orders.iter_mut().zip(outcomes).map(|(order, outcome)| order.advance(outcome, attempt)).collect()
    }

    async fn save(&self, orders: Vec<Aggregate>) -> Vec<Result<Option<Aggregate>>> {
        self.save.submit_all(orders).await
    }

    async fn claim(&self, now: Time, until: Time, limit: i64) -> Result<Vec<Aggregate>> {
        store::claim(&self.store, now, until, limit).await
    }

    async fn census(&self) -> Result<Census> {
        store::census(&self.store).await
    }
}
