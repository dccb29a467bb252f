//! Every transition of the checkout saga.

use banyan_orders_api::{OrderStatus, Reason};
use banyan_platform::Time;
use banyan_platform::saga::{ALERT_AFTER, Progress, Retry, Then};

use super::Step::{self, Capture, Charge, Refund, Release, RequestShipment, Reserve};
use super::{Checkout, Ending};
use crate::order::{Act, Aggregate, Happening, NotAllowed};
use crate::settings::Settings;

/// How one attempt at a step went.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    Done,
    /// The money is set aside, but not taken.
    Authorized,
    /// Out of stock, declined, or too late to release.
    Refused,
    /// Another process has begun to undo this checkout.
    Overtaken,
    /// It is under way, and will be asked about again.
    Waiting,
    NeedsBuyer(String),
    /// It went wrong, or its outcome is unknown.
    Failed(String),
}

/// One attempt's times, and the deadlines that it is held to.
#[derive(Clone, Copy)]
pub(super) struct Attempt<'a> {
    pub began: Time,
    pub ended: Time,
    pub settings: &'a Settings,
}

impl Aggregate {
    pub(super) fn advance(&mut self, outcome: Outcome, attempt: Attempt) -> Then {
        let now = attempt.ended;
        let Checkout { progress: Progress { step, .. }, ending, .. } = *self.running();
        let is_free = self.order.total.is_zero();
        match (step, outcome) {
            (Reserve, Outcome::Done) if is_free => self.go_on(Happening::StockReserved, RequestShipment, now),
            (Reserve, Outcome::Done) => self.go_on(Happening::StockReserved, Charge, now),
            (Charge, Outcome::Done) => self.go_on(Happening::PaymentCaptured, RequestShipment, now),
            (Charge, Outcome::Authorized) => self.go_on(Happening::PaymentAuthorized, RequestShipment, now),
            (RequestShipment, Outcome::Done) => self.end(OrderStatus::Confirmed, Happening::Confirmed, now),
            (Capture, Outcome::Done) => self.end(self.order.status, Happening::PaymentCaptured, now),

            // Refusals are stored where they are made, so no process can have gone past one.
            (Reserve, Outcome::Refused) => self.finish(Ending::Rejected(Reason::OutOfStock), now),
            (Charge, Outcome::Refused) => self.undo(Happening::PaymentDeclined, Reason::PaymentDeclined, now),
            (Release, Outcome::Refused) => {
                self.shipped(now);
                Then::Save
            }
            // The goods have left unpaid, which only staff can settle.
            (Capture, Outcome::Refused | Outcome::Overtaken) => {
                self.running().progress.wait_for_staff("the payment could not be captured".to_owned());
                self.note(Happening::Stuck, now);
                Then::Save
            }
            (RequestShipment, Outcome::Refused) | (Reserve | Charge | RequestShipment, Outcome::Overtaken) => {
                self.undo(Happening::TimedOut, Reason::TimedOut, now)
            }

            // After a timeout, any step may have happened, so both undos run whichever step it was.
            (Release, Outcome::Done) if !is_free && ending != Some(Ending::Rejected(Reason::PaymentDeclined)) => {
                self.go_on(Happening::StockReleased, Refund, now)
            }
            (Release | Refund, Outcome::Done) => {
                self.note(if step == Release { Happening::StockReleased } else { Happening::PaymentReturned }, now);
                self.finish(ending.expect("an undo has an ending"), now)
            }

            (Charge, Outcome::NeedsBuyer(action)) => {
                self.wait_for_buyer(action, now);
                self.try_later(attempt)
            }
            (_, Outcome::Failed(error)) => {
                self.fail(error, now);
                self.try_later(attempt)
            }
            (_, Outcome::Waiting | Outcome::Authorized | Outcome::NeedsBuyer(_))
            | (Release | Refund, Outcome::Overtaken)
            | (Refund, Outcome::Refused) => self.try_later(attempt),
        }
    }

    /// Ends a checkout whose capture payments has refused for good.
    pub(crate) fn settle(&mut self, act: Act) -> Result<(), NotAllowed> {
        match &self.checkout {
            Some(Checkout { progress: Progress { step: Capture, due_at: None, .. }, .. }) => {
                (self.order.settled_by_staff, self.checkout) = (true, None);
                self.note(Happening::Settled, act.at).by = Some(act.by);
                Ok(())
            }
            None if self.order.settled_by_staff => Ok(()),
            _ => Err(NotAllowed::NothingToSettle),
        }
    }

    fn running(&mut self) -> &mut Checkout {
        self.checkout.as_mut().expect("only a running checkout takes steps")
    }

    fn go_on(&mut self, what: Happening, step: Step, now: Time) -> Then {
        self.note(what, now);
        self.stop_waiting_for_buyer(now);
        let checkout = self.running();
        checkout.progress = Progress::at(step, now);
        checkout.token.take_if(|_| step != Charge);
        Then::GoOn
    }

    /// Saved before anything is undone, so that it cannot race a confirmation by another process.
    fn undo(&mut self, what: Happening, reason: Reason, now: Time) -> Then {
        self.note(what, now);
        self.stop_waiting_for_buyer(now);
        self.checkout = Some(Checkout::undo(Ending::Rejected(reason), Progress::at(Release, now), now));
        Then::Save
    }

    fn finish(&mut self, ending: Ending, now: Time) -> Then {
        match ending {
            Ending::Cancelled => self.end(OrderStatus::Cancelled, Happening::Cancelled, now),
            Ending::Rejected(reason) => {
                self.order.reason = Some(reason);
                self.end(OrderStatus::Rejected, Happening::Rejected, now)
            }
        }
    }

    fn end(&mut self, status: OrderStatus, what: Happening, now: Time) -> Then {
        self.rest(status, what, now);
        Then::Save
    }

    fn try_later(&mut self, Attempt { began, ended, settings }: Attempt) -> Then {
        let patience = self.running().patience(settings);
        let progress = &mut self.running().progress;
        match (progress.retry(patience, began, ended), progress.step) {
            (Retry::Later, _) => {}
            // The order is paid for and its stock is held: that is worth a person's attention.
            (Retry::NoMore, RequestShipment) => _ = self.note(Happening::Stuck, ended),
            (Retry::NoMore, _) => return self.undo(Happening::TimedOut, Reason::TimedOut, ended),
        }
        Then::Save
    }

    fn fail(&mut self, error: String, now: Time) {
        let progress = &mut self.running().progress;
        let detail = format!("{}: {error}", progress.step);
        progress.fail(error);
        if progress.failures <= ALERT_AFTER {
            self.note(Happening::StepFailed, now).detail = Some(detail);
        }
    }

    fn wait_for_buyer(&mut self, action: String, now: Time) {
        if self.running().action.replace(action).is_none() {
            // The buyer's time starts afresh.
            self.running().progress.deadline = None;
            self.order.status = OrderStatus::RequiresAction;
            self.note(Happening::PaymentRequiresAction, now);
        }
    }

    fn stop_waiting_for_buyer(&mut self, now: Time) {
        if self.running().action.take().is_some() {
            self.running().since = Some(now);
            self.order.status = OrderStatus::Pending;
        }
    }
}
