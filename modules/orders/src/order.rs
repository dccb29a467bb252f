//! The order aggregate: the order, its checkout while one is running, and its history.

use std::sync::Arc;

use banyan_orders_api::OrderStatus::{
    self, Cancelled, Cancelling, Confirmed, Delivered, Pending, Rejected, RequiresAction, Shipped,
};
use banyan_orders_api::{Order, OrderNumber, Reason};
use banyan_platform::saga::Progress;
use banyan_platform::{Time, Trace};
use banyan_types::{Address, CustomerId, Money, OrderId, PaymentToken};
use serde::Serialize;
use utoipa::ToSchema;

use crate::checkout::{Checkout, Ending, Step};
use crate::history::{Happening, HistoryEntry};
use crate::pricing::Priced;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Aggregate {
    /// Its version is the one that was read, until it is saved.
    pub order: Order,
    pub checkout: Option<Checkout>,
    pub history: Vec<HistoryEntry>,
    /// Why it is changing. A running checkout keeps it, so that one trace follows the order to rest.
    pub cause: Trace,
    /// The status and reason that are stored.
    pub stored: (OrderStatus, Option<Reason>),
}

/// An order as its customer sees it.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = OrderReply)]
pub(crate) struct Reply {
    #[serde(flatten)]
    pub order: Order,
    /// While the status is `requires_action`: what the buyer's browser needs to finish the payment.
    #[serde(skip_serializing_if = "Option::is_none")]
    action: Option<String>,
}

impl Reply {
    /// Whether Banyan will change its status without anyone's help.
    pub(crate) fn is_moving(&self) -> bool {
        matches!(self.order.status, Pending | Cancelling)
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum NotAllowed {
    #[error("the order has been shipped")]
    Shipped,
    #[error("the order is at rest, so there is nothing to retry")]
    AtRest,
}

/// Who does something to an order, why and when.
pub(crate) struct Act {
    pub by: String,
    pub trace: Trace,
    pub at: Time,
}

impl Aggregate {
    pub(crate) fn place(
        customer_id: CustomerId,
        priced: Priced,
        to: Arc<Address>,
        token: Option<PaymentToken>,
        act: Act,
    ) -> Self {
        let (id, total, zero) = (OrderId::generate(), priced.total, Money::zero(priced.total.currency()));
        let order = Order {
            id,
            email: None,
            subtotal: total,
            discount: zero,
            shipping: zero,
            tax: zero,
            tax_included: false,
            refunded: zero,
            discount_code: None,
            shipping_method: None,
            number: OrderNumber::of(id),
            status: Pending,
            reason: None,
            customer_id,
            total: priced.total,
            lines: priced.lines,
            shipping_address: to,
            created_at: act.at,
            version: 1,
        };
        let checkout = Some(Checkout::begin(token, act.at));
        let mut placed = Self { order, checkout, history: Vec::new(), cause: act.trace, stored: (Pending, None) };
        placed.note(Happening::Placed, act.at).by = Some(act.by);
        placed
    }

    /// Whether it succeeds is for the warehouse to say: the parcel may be leaving just now.
    pub(crate) fn cancel(&mut self, act: Act) -> Result<(), NotAllowed> {
        let undoing = self.checkout.as_ref().is_some_and(|checkout| checkout.ending.is_some());
        match self.order.status {
            Shipped | Delivered => return Err(NotAllowed::Shipped),
            Rejected | Cancelled | Cancelling => {}
            _ if undoing => {}
            Pending | RequiresAction | Confirmed => {
                self.order.status = Cancelling;
                self.checkout = Some(Checkout::undo(Ending::Cancelled, Progress::due(Step::Release, act.at)));
                self.cause = act.trace;
                self.note(Happening::CancellationRequested, act.at).by = Some(act.by);
            }
        }
        Ok(())
    }

    /// Has the current step tried again at once, with a new deadline.
    pub(crate) fn retry(&mut self, act: Act) -> Result<(), NotAllowed> {
        let progress = &mut self.checkout.as_mut().ok_or(NotAllowed::AtRest)?.progress;
        *progress = Progress::due(progress.step, act.at);
        self.note(Happening::Retried, act.at).by = Some(act.by);
        Ok(())
    }

    /// Payments has news, so a checkout that is waiting need not wait any longer.
    pub(crate) fn hurry(&mut self, now: Time) {
        if let Some(Checkout { progress, .. }) = &mut self.checkout {
            progress.due_at = progress.due_at.map(|due| due.min(now));
        }
    }

    /// A parcel leaves only for an order that is paid, so this ends any checkout or cancellation.
    pub(crate) fn shipped(&mut self, at: Time) {
        if matches!(self.order.status, Pending | RequiresAction | Confirmed | Cancelling) {
            self.rest(Shipped, Happening::Shipped, at);
        }
    }

    pub(crate) fn delivered(&mut self, at: Time) {
        self.shipped(at);
        if self.order.status == Shipped {
            self.rest(Delivered, Happening::Delivered, at);
        }
    }

    /// As it stands once it has been saved.
    pub(crate) fn saved(mut self) -> Self {
        self.order.version += 1;
        Self { stored: (self.order.status, self.order.reason), ..self }
    }

    pub(crate) fn reply(&self) -> Reply {
        Reply { order: self.order.clone(), action: self.checkout.as_ref().and_then(|checkout| checkout.action.clone()) }
    }

    pub(crate) fn rest(&mut self, status: OrderStatus, what: Happening, at: Time) {
        (self.order.status, self.checkout) = (status, None);
        self.note(what, at);
    }

    pub(crate) fn note(&mut self, what: Happening, at: Time) -> &mut HistoryEntry {
        self.history.push(HistoryEntry { at, what, by: None, detail: None });
        self.history.last_mut().expect("just pushed")
    }
}
