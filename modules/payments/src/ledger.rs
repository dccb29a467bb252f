//! The two transactions of a payment: its intent, before the gateway is called, and the gateway's report.

use banyan_payments_api::{
    PAYMENT_CAPTURED, PAYMENT_DECLINED, PAYMENT_REFUNDED, PAYMENT_REQUIRES_ACTION, PAYMENT_SETTLED, PAYMENT_VOIDED,
    PaymentStatus,
};
use banyan_platform::db::{Db, column};
use banyan_platform::{Result, Traced};
use banyan_types::OrderId;

use crate::gateway::Report;
use crate::intent::Intent;
use crate::store;

/// Stores each intent, unless its order has one. Returns the intent that stands, which takes on
/// only the request for a refund.
pub(crate) async fn intend(db: &Db, batch: &[Traced<Intent>]) -> Result<Vec<Intent>> {
    let mut intents = store::create(db, column(batch, |intent| &intent.item)).await?;
    let stands = |wanted: &Traced<Intent>| {
        intents.get(&wanted.payment.id).is_some_and(|made| made.refund_requested || !wanted.refund_requested)
    };
    let others: Vec<_> = batch.iter().filter(|wanted| !stands(wanted)).collect();
    if !others.is_empty() {
        let mut tx = db.begin().await?;
        let mut existing = store::lock(&mut tx, &column(&others, |wanted| wanted.payment.id)).await?;
        for wanted in others {
            let intent = existing.get_mut(&wanted.payment.id).expect("payments are never deleted");
            intent.refund_requested |= wanted.refund_requested;
        }
        store::save(&mut tx, &column(existing.values(), |intent| intent)).await?;
        tx.commit().await?;
        intents.extend(existing);
    }
    Ok(column(batch, |wanted| intents[&wanted.payment.id].clone()))
}

pub(crate) struct News {
    pub order: OrderId,
    pub report: Report,
    /// Whoever asked has been told `pending`, and waits for an event.
    pub late: bool,
}

pub(crate) async fn record(db: &Db, batch: &[Traced<News>]) -> Result<Vec<Intent>> {
    let mut tx = db.begin().await?;
    let mut intents = store::lock(&mut tx, &column(batch, |news| news.order)).await?;
    for news in batch {
        let intent = intents.get_mut(&news.order).expect("an intent is stored before its gateway is called");
        let before = intent.payment.clone();
        intent.hear(&news.report);
        let event = match intent.payment.status {
            _ if intent.payment == before => continue,
            PaymentStatus::Pending => continue,
            PaymentStatus::RequiresAction => PAYMENT_REQUIRES_ACTION,
            PaymentStatus::Captured => PAYMENT_CAPTURED,
            PaymentStatus::Declined => PAYMENT_DECLINED,
            PaymentStatus::Voided => PAYMENT_VOIDED,
            PaymentStatus::Refunded => PAYMENT_REFUNDED,
        };
        intent.payment.version += 1;
        tx.publish_change(news.trace, event, Some(&before), &intent.payment);
        if news.late {
            tx.publish(news.trace, PAYMENT_SETTLED, &intent.payment);
        }
    }
    store::save(&mut tx, &column(intents.values(), |intent| intent)).await?;
    tx.commit().await?;
    Ok(column(batch, |news| intents[&news.order].clone()))
}
