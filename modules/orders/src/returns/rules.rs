//! Every transition of a return.

use std::collections::{BTreeMap, HashSet};

use banyan_orders_api::ReturnStatus::{Approved, Received, Refunded, Refused, Requested};
use banyan_orders_api::{Note, OrderStatus, Return, ReturnId, ReturnLine};
use banyan_platform::saga::{Progress, Then};
use banyan_platform::{Error, Result, Time};
use banyan_types::{Money, Quantity};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::refunds::{Tally, value};
use super::{Case, Settlement, Step};
use crate::order::{Act, Aggregate, Happening};

const MOST_RETURNS: usize = 200;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = ReturnUnits)]
pub(super) struct Units {
    /// Which of the order's lines, counting from 0.
    pub line: usize,
    pub quantity: Quantity,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub(super) struct ReturnRequest {
    #[schema(min_items = 1)]
    pub lines: Vec<Units>,
    pub reason: Option<Note>,
}

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(default)]
#[schema(as = ReturnReceipt)]
pub(super) struct Receipt {
    /// Units that are unfit for sale. They are refunded, but not restocked.
    pub write_off: Vec<Units>,
    /// Also gives back the order's shipping charge and its tax, unless another return has.
    pub refund_shipping: bool,
}

/// How one attempt at a step went.
pub(super) enum Outcome {
    Done,
    /// It is under way, and will be asked about again.
    Waiting,
    Refused(String),
    /// It went wrong, or its outcome is unknown.
    Failed(String),
}

impl Case {
    /// `others` are the order's other returns.
    pub(super) fn request(it: &mut Aggregate, others: &[Return], request: &ReturnRequest, act: &Act) -> Result<Self> {
        let order = &it.order;
        if !matches!(order.status, OrderStatus::Shipped | OrderStatus::Delivered) {
            return Err(Error::conflict(format!(
                "only what was shipped can be returned, and the order is {}",
                order.status
            )));
        }
        if others.len() >= MOST_RETURNS {
            return Err(Error::conflict(format!("an order can have at most {MOST_RETURNS} returns")));
        }
        let claimed = Tally::of(others.iter().filter(|other| other.status != Refused || other.received_at.is_some()));
        let left = |line| Some(order.lines.get::<usize>(line)?.quantity.get() - claimed.units(line));
        check_units("lines", &request.lines, left)?;
        if request.lines.is_empty() {
            return Err(Error::invalid("lines", "must not be empty"));
        }
        let zero = Money::zero(order.total.currency());
        let line = |&Units { line, quantity }: &Units| ReturnLine {
            line,
            sku: order.lines[line].sku.clone(),
            quantity,
            written_off: 0,
            amount: zero,
        };
        let mut state = Return {
            id: ReturnId::generate(),
            order_id: order.id,
            status: Requested,
            lines: request.lines.iter().map(line).collect(),
            amount: zero,
            shipping: zero,
            reason: request.reason.clone(),
            answer: None,
            created_at: act.at,
            received_at: None,
            version: 1,
        };
        value(&mut state, order, &claimed, false)?;
        let case = Self { state, settlement: None, cause: act.trace };
        case.note(it, Happening::ReturnRequested, act);
        Ok(case)
    }

    pub(super) fn approve(&mut self, order: &mut Aggregate, answer: Option<Note>, act: &Act) -> Result<()> {
        match self.state.status {
            Requested => (self.state.status, self.state.answer) = (Approved, answer),
            Approved | Received | Refunded => return Ok(()),
            Refused => return Err(self.too_late()),
        }
        self.note(order, Happening::ReturnApproved, act);
        Ok(())
    }

    /// Also closes a return whose refund payments has refused, as when staff gave the money back by hand.
    pub(super) fn refuse(&mut self, order: &mut Aggregate, answer: Option<Note>, act: &Act) -> Result<()> {
        match self.state.status {
            Refused => return Ok(()),
            Received | Refunded if !self.is_stuck() => return Err(self.too_late()),
            _ => (self.state.status, self.state.answer, self.settlement) = (Refused, answer, None),
        }
        self.note(order, Happening::ReturnRefused, act);
        Ok(())
    }

    pub(super) fn receive(
        &mut self,
        it: &mut Aggregate,
        others: &[Return],
        receipt: &Receipt,
        act: &Act,
    ) -> Result<()> {
        match self.state.status {
            Approved if it.checkout.is_some() => {
                return Err(Error::conflict("the order's payment is not captured yet"));
            }
            Approved => {}
            Received | Refunded => return Ok(()),
            Requested => return Err(Error::conflict("approve the return first")),
            Refused => return Err(self.too_late()),
        }
        let own = Tally::of([&self.state]);
        check_units("write_off", &receipt.write_off, |line| Some(own.units(line)).filter(|units| *units > 0))?;
        let unfit: BTreeMap<_, _> = receipt.write_off.iter().map(|units| (units.line, units.quantity.get())).collect();
        self.state.lines.iter_mut().for_each(|line| line.written_off = unfit.get(&line.line).copied().unwrap_or(0));

        let settled = Tally::of(others.iter().filter(|other| other.received_at.is_some()));
        value(&mut self.state, &it.order, &settled, receipt.refund_shipping)?;
        (self.state.status, self.state.received_at) = (Received, Some(act.at));
        self.settlement = Some(Settlement { progress: Progress::at(Step::Restock, act.at), since: act.at });
        self.note(it, Happening::ReturnReceived, act);
        Ok(())
    }

    pub(super) fn retry(&mut self, order: &mut Aggregate, act: &Act) -> Result<()> {
        let at_rest = || Error::conflict("the return is at rest, so there is nothing to retry");
        let settlement = self.settlement.as_mut().ok_or_else(at_rest)?;
        *settlement = Settlement { progress: Progress::at(settlement.progress.step, act.at), since: act.at };
        self.note(order, Happening::Retried, act);
        Ok(())
    }

    /// The goods are in hand and the money is owed, so nothing is undone and no step has a deadline.
    pub(super) fn advance(&mut self, outcome: Outcome, now: Time) -> Then {
        let progress = &mut self.settlement.as_mut().expect("only a running saga takes steps").progress;
        match outcome {
            Outcome::Done if progress.step == Step::Restock && !self.state.amount.is_zero() => {
                *progress = Progress::at(Step::Refund, now);
                return Then::GoOn;
            }
            Outcome::Done => (self.state.status, self.settlement) = (Refunded, None),
            Outcome::Waiting => _ = progress.retry(None, now, now),
            Outcome::Refused(why) => progress.wait_for_staff(why),
            Outcome::Failed(error) => {
                progress.fail(error);
                progress.retry(None, now, now);
            }
        }
        Then::Save
    }

    /// Tells the order where its saga has brought this return.
    pub(super) fn report(&self, it: &mut Aggregate, now: Time) -> Result<()> {
        let what = match self.state.status {
            Refunded => Happening::ReturnRefunded,
            _ if self.is_stuck() => Happening::Stuck,
            _ => return Ok(()),
        };
        if self.state.status == Refunded {
            (it.order.refunded, it.cause) = (it.order.refunded.plus(self.state.amount)?, self.cause);
        }
        it.note(what, now).detail = Some(format!("return {}", self.state.id));
        Ok(())
    }

    fn is_stuck(&self) -> bool {
        self.settlement.as_ref().is_some_and(|settlement| settlement.progress.due_at.is_none())
    }

    fn too_late(&self) -> Error {
        Error::conflict(format!("the return has been {}", self.state.status))
    }

    fn note(&self, order: &mut Aggregate, what: Happening, act: &Act) {
        let entry = order.note(what, act.at);
        (entry.by, entry.detail) = (Some(act.by.clone()), Some(format!("return {}", self.state.id)));
    }
}

/// `most` gives how many units of a line may be named, if the line may be at all.
fn check_units(field: &str, named: &[Units], most: impl Fn(usize) -> Option<i64>) -> Result<()> {
    let mut seen = HashSet::new();
    for (index, Units { line, quantity }) in named.iter().enumerate() {
        let refuse = |part, why: &str| Err(Error::invalid(format!("{field}[{index}].{part}"), why));
        match most(*line) {
            None => return refuse("line", "there is no such line"),
            Some(_) if !seen.insert(line) => return refuse("line", "stands twice"),
            Some(most) if quantity.get() > most => return refuse("quantity", &format!("only {most} are left")),
            Some(_) => {}
        }
    }
    Ok(())
}
