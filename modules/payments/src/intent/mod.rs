//! The rules of one payment: what it asks of the gateway next, and what each report makes of it.

#[cfg(test)]
mod tests;

use banyan_payments_api::PaymentStatus::{self, Authorized, Captured, Declined, Pending, RequiresAction, Voided};
use banyan_payments_api::{Charge, Charged, NotCharged, NotRefunded, Payment, Refunded};
use banyan_platform::Time;
use banyan_platform::http::digest;
use banyan_types::{Money, OrderId, PaymentToken};

use crate::gateway::{Errand, Report, Standing};
use crate::refunds::{Origin, Refund, RefundStatus, Refunds};

/// A payment, with what only this module may know of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Intent {
    pub payment: Payment,
    /// Kept only until the gateway has answered.
    pub token: Option<PaymentToken>,
    pub reference: Option<String>,
    pub action: Option<String>,
    pub capture_requested: bool,
    /// The order is to be left with nothing paid.
    pub refund_requested: bool,
    pub refunds: Refunds,
    /// How often it had been saved when it was read.
    pub saves: i64,
}

/// All that can happen to a payment once it is stored.
#[derive(Clone, Debug)]
pub(crate) enum Revision {
    Capture,
    Withdraw,
    Refund(Refund),
    Hear(Report),
}

impl Intent {
    pub(crate) fn to_charge(charge: &Charge, now: Time) -> Self {
        Self { token: Some(charge.token.clone()), ..Self::new(charge.order_id, charge.amount, Pending, now) }
    }

    /// Stands in the way of a charge that its own refund has overtaken.
    pub(crate) fn withdrawn(order: OrderId, amount: Money, now: Time) -> Self {
        Self { refund_requested: true, ..Self::new(order, amount, Voided, now) }
    }

    fn new(id: OrderId, amount: Money, status: PaymentStatus, created_at: Time) -> Self {
        let [captured, refunded, refunded_by_staff] = [Money::zero(amount.currency()); 3];
        let payment =
            Payment { id, order_id: id, status, amount, captured, refunded, refunded_by_staff, created_at, version: 1 };
        let (token, reference, action, refunds) = Default::default();
        Self { payment, token, reference, action, capture_requested: false, refund_requested: false, refunds, saves: 0 }
    }

    pub(crate) fn errand(&self) -> Option<Errand> {
        let (amount, withdrawn) = (self.payment.amount, self.refund_requested);
        let Some(reference) = &self.reference else {
            return Some(Errand::Charge { amount, token: self.token.clone()?, withdrawn });
        };
        let reference = || reference.clone();
        match self.payment.status {
            Pending | RequiresAction | Authorized if withdrawn => Some(Errand::Cancel { reference: reference() }),
            Pending => Some(Errand::Confirm { reference: reference() }),
            Authorized if self.capture_requested => Some(Errand::Capture { reference: reference(), amount }),
            _ => self.refunds.unsent().next().map(|it| Errand::Refund {
                reference: reference(),
                id: it.id,
                amount: it.amount,
            }),
        }
    }

    /// Whether the gateway knows the payment and has more to say of it.
    pub(crate) fn is_unsettled(&self) -> bool {
        self.reference.is_some()
            && (self.payment.status == RequiresAction || self.refunds.sums().pending > 0 || self.errand().is_some())
    }

    /// A revision that is old, repeated or not allowed changes nothing.
    pub(crate) fn revise(&mut self, revision: &Revision, now: Time) {
        match revision {
            Revision::Capture => self.capture_requested |= self.is_undecided(),
            Revision::Withdraw => self.refund_requested = true,
            Revision::Refund(refund) if self.admits(refund) == Ok(None) => self.refunds.0.push(refund.clone()),
            Revision::Refund(_) => {}
            Revision::Hear(report) => self.hear(report, now),
        }
        if matches!(self.payment.status, Captured | PaymentStatus::Refunded) {
            self.refund_the_rest(now);
            self.add_up();
        }
    }

    fn hear(&mut self, report: &Report, now: Time) {
        // Two processes may each have opened one at the gateway. Only the first to be stored is used.
        if self.reference.is_some() && self.reference != report.reference {
            return;
        }
        if let Some(standing) = &report.standing
            && let Some(status) = self.status_after(standing)
        {
            (self.payment.status, self.token, self.action) = (status, None, None);
            self.reference.clone_from(&report.reference);
            match standing {
                Standing::RequiresAction(action) => self.action = Some(action.clone()),
                Standing::Captured(amount) => self.payment.captured = *amount,
                _ => {}
            }
        }
        if !self.payment.captured.is_zero() {
            report.refunds.iter().for_each(|refund| self.refunds.hear(refund, now));
            if let Some(id) = report.refused_refund {
                self.refunds.refused(id, self.payment.captured);
            }
        }
    }

    fn status_after(&self, standing: &Standing) -> Option<PaymentStatus> {
        Some(match (self.payment.status, standing) {
            (Pending, Standing::Open) => Pending,
            (Pending, Standing::RequiresAction(_)) => RequiresAction,
            (Pending | RequiresAction, Standing::Authorized) => Authorized,
            (Pending | RequiresAction | Authorized, Standing::Captured(_)) => Captured,
            (Pending | RequiresAction, Standing::Closed) if !self.refund_requested => Declined,
            (Pending | RequiresAction | Authorized, Standing::Closed) => Voided,
            _ => return None,
        })
    }

    /// A refund that has failed is not tried again unasked: the card may be gone for good.
    fn refund_the_rest(&mut self, now: Time) {
        let rest = self.refunds.left_of(self.payment.captured) - self.refunds.sums().owed;
        if self.refund_requested && rest > 0 {
            let id = digest(&(self.payment.id, self.refunds.0.len(), rest));
            self.refunds.0.push(Refund::new(id, self.money(rest), Origin::Order, now));
        }
    }

    pub(crate) fn add_up(&mut self) {
        if !self.refunds.0.is_empty() {
            let sums = self.refunds.sums();
            (self.payment.refunded, self.payment.refunded_by_staff) =
                (self.money(sums.refunded), self.money(sums.by_staff));
            let is_all_back = self.payment.refunded == self.payment.captured;
            self.payment.status = if is_all_back { PaymentStatus::Refunded } else { Captured };
        }
    }

    /// At most what was captured: the gateway does not know of offline refunds, so it may allow more.
    fn money(&self, units: i64) -> Money {
        let captured = self.payment.captured;
        Money::new(units.min(captured.amount()), captured.currency()).expect("no sum of refunds is negative")
    }

    fn is_undecided(&self) -> bool {
        matches!(self.payment.status, Pending | RequiresAction | Authorized)
    }

    /// The refund as it is stored, or `None` if it is new and may be made.
    pub(crate) fn admits(&self, wanted: &Refund) -> Result<Option<&Refund>, NotRefunded> {
        let captured = self.payment.captured;
        match self.refunds.find(wanted.id) {
            Some(made) if (made.amount, made.origin) == (wanted.amount, wanted.origin) => Ok(Some(made)),
            Some(_) => Err(NotRefunded::KeyReused),
            None if wanted.amount.currency() != captured.currency() => Err(NotRefunded::WrongCurrency),
            None if captured.is_zero() || wanted.amount.amount() > self.refunds.left_of(captured) => {
                Err(NotRefunded::ExceedsCaptured)
            }
            None => Ok(None),
        }
    }

    pub(crate) fn charged(&self) -> Result<Charged, NotCharged> {
        match self.payment.status {
            Declined => Err(NotCharged::Declined),
            _ if self.refund_requested => Err(NotCharged::Withdrawn),
            Voided | PaymentStatus::Refunded => Err(NotCharged::Withdrawn),
            Pending => Ok(Charged::Pending),
            RequiresAction => Ok(Charged::RequiresAction(self.action.clone().unwrap_or_default())),
            Authorized => Ok(Charged::Authorized),
            Captured => Ok(Charged::Captured),
        }
    }

    pub(crate) fn captured(&self) -> Result<Charged, NotCharged> {
        match self.payment.status {
            Captured | PaymentStatus::Refunded => Ok(Charged::Captured),
            _ => self.charged().map(|_| Charged::Pending),
        }
    }

    pub(crate) fn refunded(&self) -> Refunded {
        match self.payment.status {
            Declined | Voided | PaymentStatus::Refunded => Refunded::Fully,
            Captured if self.refunds.sums().owed > 0 => Refunded::Failed,
            Pending | RequiresAction | Authorized | Captured => Refunded::Pending,
        }
    }

    pub(crate) fn refunded_part(&self, wanted: &Refund) -> Result<Refunded, NotRefunded> {
        Ok(match self.admits(wanted)?.map(|made| made.status) {
            Some(RefundStatus::Succeeded) => Refunded::Fully,
            Some(RefundStatus::Failed) if self.refunds.sums().owed == 0 => Refunded::Fully,
            Some(RefundStatus::Failed) => Refunded::Failed,
            Some(RefundStatus::Pending) | None => Refunded::Pending,
        })
    }
}
