//! The rules of stock. Whatever happens here, `0 <= reserved <= on_hand` holds for each tracked SKU.

use std::collections::HashMap;

use banyan_platform::Trace;
use banyan_types::Sku;
use banyan_warehouse_api::{Item, Policy, Stock, units_by_sku};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Level {
    pub on_hand: i64,
    pub reserved: i64,
    pub policy: Policy,
    /// 0 until it has been stored.
    pub version: i64,
}

impl Level {
    pub(crate) fn of(self, sku: &Sku) -> Stock {
        let Self { on_hand, reserved, policy, version } = self;
        Stock { sku: sku.clone(), on_hand, reserved, available: self.available(), policy, version }
    }

    fn available(self) -> i64 {
        self.on_hand - self.reserved
    }

    /// The level after a count. It is the same level if the count changes nothing.
    pub(crate) fn counted(self, on_hand: i64, policy: Policy) -> Result<Self, BelowReserved> {
        if on_hand < if policy == Policy::Tracked { self.reserved } else { 0 } {
            return Err(BelowReserved { on_hand, reserved: self.reserved });
        }
        let counted = Self { on_hand, policy, ..self };
        Ok(if counted == self && self.version > 0 { self } else { Self { version: self.version + 1, ..counted } })
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("that would leave {on_hand} on hand, and {reserved} are reserved")]
pub(crate) struct BelowReserved {
    on_hand: i64,
    reserved: i64,
}

#[derive(Default)]
struct Shelf {
    stored: Level,
    /// What its row holds within the transaction.
    written: Level,
    now: Level,
    /// Why it last changed.
    cause: Option<Trace>,
}

/// Some SKUs' stock, as one transaction works on it.
pub(crate) struct Shelves(HashMap<Sku, Shelf>);

impl FromIterator<(Sku, Level)> for Shelves {
    fn from_iter<I: IntoIterator<Item = (Sku, Level)>>(levels: I) -> Self {
        Self::written_ahead(levels.into_iter().map(|(sku, stored)| (sku, stored, stored)))
    }
}

impl Shelves {
    /// For each SKU what was stored, and the guess that has been written over it.
    pub(crate) fn written_ahead(levels: impl IntoIterator<Item = (Sku, Level, Level)>) -> Self {
        let shelf = |(sku, stored, written)| (sku, Shelf { stored, written, now: stored, cause: None });
        Self(levels.into_iter().map(shelf).collect())
    }

    pub(crate) fn level(&self, sku: &Sku) -> Option<Level> {
        self.0.get(sku).map(|shelf| shelf.now)
    }

    /// Holds all of the items or none. A SKU with no record is out of stock.
    pub(crate) fn reserve(&mut self, cause: Trace, items: &[Item]) -> bool {
        let enough = self.each_has(items, |level, units| level.policy != Policy::Tracked || level.available() >= units);
        if enough {
            self.shift(cause, items, |level, units| level.reserved += units);
        }
        enough
    }

    pub(crate) fn release(&mut self, cause: Trace, items: &[Item]) {
        self.shift(cause, items, |level, units| level.reserved -= units);
    }

    /// Reserved items leave the building, unless some are back-ordered and have not come in.
    pub(crate) fn ship(&mut self, cause: Trace, items: &[Item]) -> bool {
        let enough = self.each_has(items, |level, units| level.policy == Policy::Untracked || level.on_hand >= units);
        if enough {
            self.shift(cause, items, |level, units| {
                level.reserved -= units;
                level.on_hand -= if level.policy == Policy::Untracked { 0 } else { units };
            });
        }
        enough
    }

    /// Stores a level that [`Level::counted`] gave.
    pub(crate) fn set(&mut self, cause: Trace, sku: &Sku, level: Level) {
        let shelf = self.0.entry(sku.clone()).or_default();
        (shelf.now, shelf.cause) = (level, Some(cause));
    }

    /// Each SKU that has changed: why, what is stored for it, and what it has become.
    pub(crate) fn changes(&self) -> impl Iterator<Item = (Trace, &Sku, Level, Level)> {
        self.0.iter().filter_map(|(sku, shelf)| Some((shelf.cause?, sku, shelf.stored, shelf.now)))
    }

    /// Each SKU whose row does not yet say what it has become.
    pub(crate) fn unwritten(&self) -> impl Iterator<Item = Stock> {
        self.0.iter().filter(|(_, shelf)| shelf.now != shelf.written).map(|(sku, shelf)| shelf.now.of(sku))
    }

    /// Lines of one SKU count together.
    fn each_has(&self, items: &[Item], enough: fn(Level, i64) -> bool) -> bool {
        units_by_sku(items).into_iter().all(|(sku, units)| self.level(sku).is_some_and(|level| enough(level, units)))
    }

    fn shift(&mut self, cause: Trace, items: &[Item], change: fn(&mut Level, i64)) {
        for Item { sku, quantity } in items {
            let shelf = self.0.get_mut(sku).expect("stock records are never deleted");
            change(&mut shelf.now, quantity.get());
            shelf.now.version = shelf.stored.version + 1;
            shelf.cause = Some(cause);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn sku(number: u8) -> Sku {
        number.to_string().parse().unwrap()
    }

    fn basket(lines: &[(u8, i64)]) -> Vec<Item> {
        lines.iter().map(|&(number, units)| Item { sku: sku(number), quantity: units.try_into().unwrap() }).collect()
    }

    #[test]
    fn lines_of_one_sku_are_added_up() {
        let mut shelves = Shelves::from_iter([(sku(0), Level { on_hand: 5, version: 1, ..Level::default() })]);
        assert!(!shelves.reserve(Trace::start(), &basket(&[(0, 3), (0, 3)])));
        assert_eq!(shelves.changes().count(), 0);
        assert!(shelves.reserve(Trace::start(), &basket(&[(0, 3), (0, 2)])));
    }

    #[test]
    fn a_guess_is_written_over_only_if_it_was_wrong() {
        let stored = Level { on_hand: 5, version: 1, ..Level::default() };
        let guess = Level { reserved: 5, version: 2, ..stored };
        let mut shelves = Shelves::written_ahead([(sku(0), stored, guess)]);
        assert!(!shelves.reserve(Trace::start(), &basket(&[(0, 6)])));
        assert_eq!(shelves.unwritten().collect::<Vec<_>>(), [stored.of(&sku(0))]);
        assert!(shelves.reserve(Trace::start(), &basket(&[(0, 2), (0, 3)])));
        assert_eq!((shelves.unwritten().count(), shelves.changes().count()), (0, 1));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn what_is_reserved_is_what_orders_hold_and_is_on_hand(
            steps in vec((0..5_u8, vec((0..3_u8, 1..9_i64), 1..4)), 0..60),
        ) {
            let (mut shelves, mut held, cause) = (Shelves::from_iter([]), Vec::<Vec<Item>>::new(), Trace::start());
            for (action, lines) in steps {
                match action {
                    0 => {
                        let (sku, policy) = (sku(lines[0].0), [Policy::Backordered, Policy::Tracked, Policy::Untracked][lines.len() - 1]);
                        let counted = shelves.level(&sku).unwrap_or_default().counted(lines[0].1 * 3, policy);
                        counted.into_iter().for_each(|level| shelves.set(cause, &sku, level));
                    }
                    1 => shelves.release(cause, &held.pop().unwrap_or_default()),
                    2 => _ = held.pop_if(|items| shelves.ship(cause, items)),
                    _ => held.extend(Some(basket(&lines)).filter(|items| shelves.reserve(cause, items))),
                }
                for sku in (0..3).map(sku) {
                    let level = shelves.level(&sku).unwrap_or_default();
                    let holding = held.iter().flatten().filter(|item| item.sku == sku);
                    prop_assert_eq!(level.reserved, holding.map(|item| item.quantity.get()).sum::<i64>());
                    prop_assert!(level.on_hand >= 0 && (level.available() >= 0 || level.policy != Policy::Tracked));
                }
            }
        }
    }
}
