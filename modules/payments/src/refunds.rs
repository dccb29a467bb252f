//! The refunds of one payment, and their sums.

use banyan_platform::Time;
use banyan_platform::http::digest;
use banyan_types::{Money, names};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::gateway::RefundReport;

names! {
    /// A refund only moves down this list: one that has succeeded can still fail.
    #[derive(PartialOrd, Ord)]
    pub(crate) enum RefundStatus {
        Pending = "pending",
        Succeeded = "succeeded",
        Failed = "failed",
    }
}

names! {
    #[schema(as = RefundOrigin)]
    pub(crate) enum Origin {
        /// A cancellation or a return.
        Order = "order",
        Staff = "staff",
        /// Staff gave the money back by other means, such as a bank transfer.
        Offline = "offline",
        /// It was made in the gateway's dashboard.
        Gateway = "gateway",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = PaymentRefund)]
pub(crate) struct Refund {
    pub id: Uuid,
    pub amount: Money,
    pub status: RefundStatus,
    pub origin: Origin,
    /// Which of the staff asked for it.
    pub by: Option<String>,
    /// What the gateway calls it, once it has answered.
    pub reference: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
}

impl Refund {
    pub(crate) fn new(id: Uuid, amount: Money, origin: Origin, created_at: Time) -> Self {
        let status =
            if origin == Origin::Offline || amount.is_zero() { RefundStatus::Succeeded } else { RefundStatus::Pending };
        Self { id, amount, status, origin, by: None, reference: None, created_at }
    }
}

/// In the order in which they were made or failed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Refunds(pub Vec<Refund>);

/// In minor units.
#[derive(Default)]
pub(crate) struct Sums {
    pub refunded: i64,
    pub pending: i64,
    /// What an order asked for and the gateway failed to give. Later refunds by staff pay this off first.
    pub owed: i64,
    /// What staff gave beyond that.
    pub by_staff: i64,
    pub failures: usize,
}

impl Refunds {
    pub(crate) fn sums(&self) -> Sums {
        let mut sums = Sums::default();
        for refund in &self.0 {
            let (amount, is_an_orders) = (refund.amount.amount(), refund.origin == Origin::Order);
            match refund.status {
                RefundStatus::Pending => sums.pending += amount,
                RefundStatus::Succeeded if is_an_orders => sums.refunded += amount,
                RefundStatus::Succeeded => {
                    let made_good = sums.owed.min(amount);
                    sums.refunded += amount;
                    sums.owed -= made_good;
                    sums.by_staff += amount - made_good;
                }
                RefundStatus::Failed => {
                    sums.failures += 1;
                    sums.owed += if is_an_orders { amount } else { 0 };
                }
            }
        }
        sums
    }

    /// What can still be refunded. It is negative if the dashboard has overtaken a refund of ours.
    pub(crate) fn left_of(&self, captured: Money) -> i64 {
        let sums = self.sums();
        captured.amount() - sums.refunded - sums.pending
    }

    pub(crate) fn find(&self, id: Uuid) -> Option<&Refund> {
        self.0.iter().find(|refund| refund.id == id)
    }

    /// Those that the gateway is not known to have heard of.
    pub(crate) fn unsent(&self) -> impl Iterator<Item = &Refund> {
        self.0.iter().filter(|refund| refund.status == RefundStatus::Pending && refund.reference.is_none())
    }

    pub(crate) fn hear(&mut self, report: &RefundReport, now: Time) {
        let id = report.id.unwrap_or_else(|| digest(&report.reference));
        let index = self.0.iter().position(|refund| refund.id == id).unwrap_or_else(|| {
            self.0.push(Refund::new(id, report.amount, Origin::Gateway, now));
            self.0.len() - 1
        });
        self.0[index].reference = Some(report.reference.clone());
        self.advance(index, report.status);
    }

    /// The gateway would not make this refund. If that is because the money has gone back already,
    /// an order's is forgotten: it is not owed, and the order's next request is judged by what is left.
    pub(crate) fn refused(&mut self, id: Uuid, captured: Money) {
        let Some(index) = self.0.iter().position(|refund| refund.id == id && refund.reference.is_none()) else {
            return;
        };
        match self.0[index] {
            Refund { status: RefundStatus::Pending, origin: Origin::Order, .. } if self.left_of(captured) < 0 => {
                self.0.remove(index);
            }
            _ => self.advance(index, RefundStatus::Failed),
        }
    }

    fn advance(&mut self, index: usize, status: RefundStatus) {
        if status > self.0[index].status {
            self.0[index].status = status;
            if status == RefundStatus::Failed {
                self.0[index..].rotate_left(1);
            }
        }
    }
}
