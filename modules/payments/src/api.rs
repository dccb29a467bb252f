//! What each operation asks of the cashier, and what it answers.

use async_trait::async_trait;
use banyan_payments_api::{self as api, Charged, NotCharged, NotRefunded, Payment, PaymentsApi, Refunded};
use banyan_platform::api::{Answer, Answers, Batch, Scan, one_by_one};
use banyan_platform::db::column;
use banyan_platform::{Result, now};
use banyan_types::OrderId;

use crate::cashier::Cashier;
use crate::intent::{Intent, Revision};
use crate::refunds::{Origin, Refund};
use crate::store;

#[async_trait]
impl PaymentsApi for Cashier {
    async fn charge(&self, batch: Batch<api::Charge>) -> Answers<Charged, NotCharged> {
        let now = now();
        let intents = self.open(column(&batch, |it| it.trace.with(Intent::to_charge(it, now)))).await;
        answers(intents, Err(NotCharged::Withdrawn), |_, intent| intent.charged())
    }

    async fn capture(&self, batch: Batch<OrderId>) -> Answers<Charged, NotCharged> {
        let intents = self.change(column(&batch, |it| it.trace.with((it.item, Revision::Capture)))).await;
        answers(intents, Err(NotCharged::Withdrawn), |_, intent| intent.captured())
    }

    async fn refund(&self, batch: Batch<api::Refund>) -> Answers<Refunded> {
        let now = now();
        let intents =
            self.open(column(&batch, |it| it.trace.with(Intent::withdrawn(it.order_id, it.amount, now)))).await;
        answers(intents, Ok(Refunded::Fully), |_, intent| Ok(intent.refunded()))
    }

    async fn refund_part(&self, batch: Batch<api::RefundPart>) -> Answers<Refunded, NotRefunded> {
        let now = now();
        let refund = |part: &api::RefundPart| Refund::new(part.key, part.amount, Origin::Order, now);
        let intents =
            self.change(column(&batch, |it| it.trace.with((it.order_id, Revision::Refund(refund(it)))))).await;
        answers(intents, Err(NotRefunded::ExceedsCaptured), |index, intent| {
            intent.refunded_part(&refund(&batch[index]))
        })
    }

    async fn payments(&self, batch: Batch<Scan<OrderId>>) -> Answers<Vec<Payment>> {
        one_by_one(batch, |scan| store::scan(&self.db, scan)).await
    }
}

fn answers<T: Clone, R: Clone>(
    intents: Vec<Result<Option<Intent>>>,
    without_payment: Result<T, R>,
    decide: impl Fn(usize, &Intent) -> Result<T, R>,
) -> Answers<T, R> {
    let answer = |(index, intent)| match intent {
        Ok(Some(intent)) => Answer::from(decide(index, &intent)),
        Ok(None) => without_payment.clone().into(),
        Err::<_, banyan_platform::Error>(error) => error.into(),
    };
    intents.into_iter().enumerate().map(answer).collect()
}
