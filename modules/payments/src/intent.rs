//! The rules of one payment: what it asks of the gateway next, and what each report makes of it.

use banyan_payments_api::PaymentStatus::{self, Captured, Declined, Pending, RequiresAction, Voided};
use banyan_payments_api::{Charge, Charged, NotCharged, Payment, Refund, Refunded};
use banyan_platform::Time;
use banyan_types::{Money, OrderId, PaymentToken};

use crate::gateway::Report;

/// A payment, with what only this module may know of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Intent {
    pub payment: Payment,
    /// Kept until the gateway has answered, since only the same request can find out how it ended.
    pub token: Option<PaymentToken>,
    pub reference: Option<String>,
    pub action: Option<String>,
    pub refund_requested: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Errand {
    Charge(Money, PaymentToken),
    Cancel { reference: String },
    Refund { reference: String, amount: Money },
}

impl Intent {
    pub(crate) fn to_charge(charge: &Charge, now: Time) -> Self {
        Self { token: Some(charge.token.clone()), ..Self::new(charge.order_id, charge.amount, Pending, now) }
    }

    /// Stands in the way of a charge that its own refund has overtaken.
    pub(crate) fn withdrawn(refund: &Refund, now: Time) -> Self {
        Self { refund_requested: true, ..Self::new(refund.order_id, refund.amount, Voided, now) }
    }

    fn new(id: OrderId, amount: Money, status: PaymentStatus, created_at: Time) -> Self {
        let zero = Money::zero(amount.currency());
        let payment =
            Payment { id, order_id: id, status, amount, captured: zero, refunded: zero, created_at, version: 1 };
        Self { payment, token: None, reference: None, action: None, refund_requested: false }
    }

    pub(crate) fn errand(&self) -> Option<Errand> {
        let reference = || self.reference.clone();
        match (self.payment.status, self.refund_requested) {
            (Pending, _) => Some(Errand::Charge(self.payment.amount, self.token.clone()?)),
            (RequiresAction, true) => Some(Errand::Cancel { reference: reference()? }),
            (Captured, true) => Some(Errand::Refund { reference: reference()?, amount: self.payment.captured }),
            _ => None,
        }
    }

    /// A report that is old or repeated changes nothing.
    pub(crate) fn hear(&mut self, report: &Report) {
        let (payment, mut action) = (&mut self.payment, None);
        payment.status = match (payment.status, report) {
            (Pending | RequiresAction, Report::Captured { reference }) => {
                (self.reference, payment.captured) = (Some(reference.clone()), payment.amount);
                Captured
            }
            (Pending, Report::RequiresAction { reference, action: needed }) => {
                (self.reference, action) = (Some(reference.clone()), Some(needed.clone()));
                RequiresAction
            }
            (Pending | RequiresAction, Report::Declined) => Declined,
            (Pending | RequiresAction, Report::Cancelled) => Voided,
            (Captured, Report::Refunded) => {
                payment.refunded = payment.captured;
                PaymentStatus::Refunded
            }
            _ => return,
        };
        (self.token, self.action) = (None, action);
    }

    pub(crate) fn charged(&self) -> Result<Charged, NotCharged> {
        match self.payment.status {
            Declined => Err(NotCharged::Declined),
            _ if self.refund_requested => Err(NotCharged::Withdrawn),
            Voided | PaymentStatus::Refunded => Err(NotCharged::Withdrawn),
            Pending => Ok(Charged::Pending),
            RequiresAction => Ok(Charged::RequiresAction(self.action.clone().unwrap_or_default())),
            Captured => Ok(Charged::Captured),
        }
    }

    pub(crate) fn refunded(&self) -> Refunded {
        match self.payment.status {
            Declined | Voided | PaymentStatus::Refunded => Refunded::Fully,
            Pending | RequiresAction | Captured => Refunded::Pending,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn reports() -> impl Strategy<Value = Report> {
        let reference = || "r".to_owned();
        proptest::sample::select(vec![
            Report::Captured { reference: reference() },
            Report::RequiresAction { reference: reference(), action: "act".to_owned() },
            Report::Declined,
            Report::Cancelled,
            Report::Refunded,
        ])
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn whatever_is_reported_money_moves_once_each_way(steps in vec((reports(), any::<bool>()), 1..12)) {
            let amount = Money::new(500, "GBP".parse().unwrap()).unwrap();
            let charge = Charge { order_id: OrderId::generate(), amount, token: PaymentToken::new("t").unwrap() };
            let mut intent = Intent::to_charge(&charge, Time::UNIX_EPOCH);
            for (report, refund) in steps {
                let before = intent.clone();
                intent.refund_requested |= refund;
                intent.hear(&report);
                let (captured, refunded) = (intent.payment.captured.amount(), intent.payment.refunded.amount());
                prop_assert!(matches!((captured, refunded), (0, 0) | (500, 0 | 500)));
                prop_assert!(captured >= before.payment.captured.amount());
                prop_assert_eq!(intent.token.is_some(), intent.payment.status == Pending);
                if before.refunded() == Refunded::Fully {
                    prop_assert_eq!((&intent.payment, captured), (&before.payment, refunded));
                }
                if intent.refund_requested {
                    prop_assert_eq!(intent.errand().is_none(), intent.refunded() == Refunded::Fully);
                }
            }
        }
    }
}
