//! What returned units really cost. However an order comes back, its refunds add up to what was paid.

use std::collections::HashMap;

use banyan_orders_api::{Line, Order, Return};
use banyan_platform::Result;
use banyan_types::Money;

use crate::pricing::portion;

/// What some returns of one order come to.
#[derive(Default)]
pub(super) struct Tally {
    /// The units and the amount of each line.
    lines: HashMap<usize, (i64, i64)>,
    shipping: i64,
}

impl Tally {
    pub(super) fn of<'a>(returns: impl IntoIterator<Item = &'a Return>) -> Self {
        let mut tally = Self::default();
        for each in returns {
            tally.shipping += each.shipping.amount();
            for line in &each.lines {
                let (units, amount) = tally.lines.entry(line.line).or_default();
                (*units, *amount) = (*units + line.quantity.get(), amount.saturating_add(line.amount.amount()));
            }
        }
        tally
    }

    pub(super) fn units(&self, line: usize) -> i64 {
        self.lines.get(&line).map_or(0, |(units, _)| *units)
    }
}

/// Sets a return's amounts: what all the units back so far have cost, less what `earlier` returns gave for them.
pub(super) fn value(it: &mut Return, order: &Order, earlier: &Tally, with_shipping: bool) -> Result<()> {
    let money = |amount: i64| Money::new(amount.max(0), order.total.currency());
    let shipping = order.total.amount() - order.lines.iter().map(|line| paid_for(line, order)).sum::<i64>();
    it.shipping = money(if with_shipping { shipping - earlier.shipping } else { 0 })?;
    it.amount = it.shipping;
    for line in &mut it.lines {
        let (ordered, (units, given)) = (&order.lines[line.line], earlier.lines.get(&line.line).unwrap_or(&(0, 0)));
        line.amount =
            money(portion(paid_for(ordered, order), units + line.quantity.get(), ordered.quantity.get()) - given)?;
        it.amount = it.amount.plus(line.amount)?;
    }
    Ok(())
}

fn paid_for(line: &Line, order: &Order) -> i64 {
    let added_tax = line.tax.filter(|_| !order.tax_included);
    line.unit_price.amount() * line.quantity.get() - line.discount.map_or(0, Money::amount)
        + added_tax.map_or(0, Money::amount)
}
