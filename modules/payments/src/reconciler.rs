//! Settles what nobody is seeing to: a lost reply, a buyer back from 3-D Secure, a pending refund.

use std::time::Duration;

use banyan_platform::{Result, Trace};
use futures_util::{StreamExt, stream};

use crate::cashier::Cashier;
use crate::intent::Intent;
use crate::store;

const CLAIM: u8 = 100;
/// Few, so that checkouts keep most of the gateway's rate limit.
const AT_ONCE: usize = 4;

pub(crate) async fn settle(cashier: Cashier, pause: Duration) -> Result<()> {
    loop {
        let due = store::claim(&cashier.db, pause, CLAIM.into()).await?;
        let is_all = due.len() < CLAIM.into();
        stream::iter(due).for_each_concurrent(AT_ONCE, |intent| review(&cashier, intent)).await;
        if is_all {
            return Ok(());
        }
    }
}

async fn review(cashier: &Cashier, intent: Intent) {
    let (order, reference) = (intent.payment.id, intent.reference.expect("an unsettled payment has a reference"));
    if let Err(error) = cashier.review(Trace::start(), order, reference).await {
        tracing::warn!(%order, %error, "a payment's outcome is still unknown");
    }
}
