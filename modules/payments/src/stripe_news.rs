//! Stripe's events, pushed as webhooks or read from its list. An event only says which payment to
//! look at, so one that is early, late or repeated does no harm.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use banyan_platform::{Result, Trace, now};
use tokio::sync::Mutex;

use crate::cashier::Cashier;
use crate::gateway::stripe::{Event, Stripe};
use crate::store;

/// An event can enter the list after a newer one, so each reading goes back this many seconds.
const OVERLAP: i64 = 300;

pub(crate) struct News {
    stripe: Arc<Stripe>,
    cashier: Cashier,
    /// The ids of the events in the overlap that this process has followed.
    followed: Mutex<HashSet<String>>,
}

impl News {
    pub(crate) fn new(stripe: Arc<Stripe>, cashier: Cashier) -> Self {
        Self { stripe, cashier, followed: Mutex::default() }
    }

    pub(crate) fn pause(&self) -> Duration {
        self.stripe.poll_pause
    }

    /// An error makes Stripe send the webhook again.
    pub(crate) async fn receive(&self, trace: Trace, signature: &str, body: &[u8]) -> Result<()> {
        self.follow(trace, &self.stripe.verify(signature, body, now())?).await
    }

    /// Finds what has happened to settled payments, in case its webhook was lost.
    pub(crate) async fn catch_up(self: Arc<Self>) -> Result<()> {
        let (db, mut followed) = (&self.cashier.db, self.followed.lock().await);
        let events = self.stripe.events_since(store::stripe_cursor(db).await? - OVERLAP).await?;
        for event in events.iter().rev() {
            if !followed.contains(&event.id) {
                self.follow(Trace::start(), event).await?;
                store::move_stripe_cursor(db, event.created).await?;
                followed.insert(event.id.clone());
            }
        }
        *followed = events.into_iter().map(|event| event.id).collect();
        Ok(())
    }

    /// The account may serve other systems too, whose payments are passed over.
    async fn follow(&self, trace: Trace, event: &Event) -> Result<()> {
        let Some((order, reference)) = self.stripe.subject(event).await? else { return Ok(()) };
        match store::find(&self.cashier.db, &[order]).await?.pop() {
            Some(intent) if intent.reference.as_ref() == Some(&reference) => {
                self.cashier.review(trace, order, reference).await
            }
            _ => Ok(()),
        }
    }
}
