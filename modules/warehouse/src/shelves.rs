//! The rules of stock. Whatever happens here, `0 <= reserved <= on_hand` holds for each SKU.

use std::collections::HashMap;

use banyan_platform::Trace;
use banyan_types::Sku;
use banyan_warehouse_api::{Item, Stock};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Level {
    pub on_hand: i64,
    pub reserved: i64,
    /// 0 until it has been stored.
    pub version: i64,
}

impl Level {
    pub(crate) fn of(self, sku: &Sku) -> Stock {
        let Self { on_hand, reserved, version } = self;
        Stock { sku: sku.clone(), on_hand, reserved, available: on_hand - reserved, version }
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("that would leave {on_hand} on hand, and {reserved} are reserved")]
pub(crate) struct BelowReserved {
    on_hand: i64,
    reserved: i64,
}

struct Shelf {
    stored: Level,
    now: Level,
    /// Why it last changed.
    cause: Option<Trace>,
}

/// Some SKUs' stock, as one transaction works on it.
pub(crate) struct Shelves(HashMap<Sku, Shelf>);

impl FromIterator<(Sku, Level)> for Shelves {
    fn from_iter<I: IntoIterator<Item = (Sku, Level)>>(levels: I) -> Self {
        Self(levels.into_iter().map(|(sku, stored)| (sku, Shelf { stored, now: stored, cause: None })).collect())
    }
}

impl Shelves {
    pub(crate) fn level(&self, sku: &Sku) -> Option<Level> {
        self.0.get(sku).map(|shelf| shelf.now)
    }

    /// Holds all of the items or none. A SKU with no record is out of stock.
    pub(crate) fn reserve(&mut self, cause: Trace, items: &[Item]) -> bool {
        let mut wanted = HashMap::with_capacity(items.len());
        for item in items {
            *wanted.entry(&item.sku).or_insert(0) += item.quantity.get();
        }
        let enough =
            wanted.iter().all(|(sku, units)| self.level(sku).is_some_and(|l| l.on_hand - l.reserved >= *units));
        if enough {
            self.shift(cause, items, 0, 1);
        }
        enough
    }

    pub(crate) fn release(&mut self, cause: Trace, items: &[Item]) {
        self.shift(cause, items, 0, -1);
    }

    /// Reserved items leave the building.
    pub(crate) fn ship(&mut self, cause: Trace, items: &[Item]) {
        self.shift(cause, items, -1, -1);
    }

    pub(crate) fn set_on_hand(&mut self, cause: Trace, sku: &Sku, on_hand: i64) -> Result<Level, BelowReserved> {
        let level = self.level(sku).unwrap_or_default();
        if on_hand < level.reserved {
            return Err(BelowReserved { on_hand, reserved: level.reserved });
        }
        if on_hand == level.on_hand && level.version > 0 {
            return Ok(level);
        }
        let shelf = self.0.entry(sku.clone()).or_insert(Shelf { stored: level, now: level, cause: None });
        shelf.change(cause, on_hand - level.on_hand, 0);
        Ok(shelf.now)
    }

    /// Each SKU that has changed: why, what is stored for it, and what it has become.
    pub(crate) fn changes(&self) -> impl Iterator<Item = (Trace, &Sku, Level, Level)> {
        self.0.iter().filter_map(|(sku, shelf)| Some((shelf.cause?, sku, shelf.stored, shelf.now)))
    }

    fn shift(&mut self, cause: Trace, items: &[Item], on_hand: i64, reserved: i64) {
        for Item { sku, quantity } in items {
            let shelf = self.0.get_mut(sku).expect("stock records are never deleted");
            shelf.change(cause, on_hand * quantity.get(), reserved * quantity.get());
        }
    }
}

impl Shelf {
    fn change(&mut self, cause: Trace, on_hand: i64, reserved: i64) {
        self.now.on_hand += on_hand;
        self.now.reserved += reserved;
        self.now.version += 1;
        self.cause = Some(cause);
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
        let mut shelves = Shelves::from_iter([(sku(0), Level { on_hand: 5, reserved: 0, version: 1 })]);
        assert!(!shelves.reserve(Trace::start(), &basket(&[(0, 3), (0, 3)])));
        assert_eq!(shelves.changes().count(), 0);
        assert!(shelves.reserve(Trace::start(), &basket(&[(0, 3), (0, 2)])));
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
                    0 => _ = shelves.set_on_hand(cause, &sku(lines[0].0), lines[0].1 * 3),
                    1 => shelves.release(cause, &held.pop().unwrap_or_default()),
                    2 => shelves.ship(cause, &held.pop().unwrap_or_default()),
                    _ => held.extend(Some(basket(&lines)).filter(|items| shelves.reserve(cause, items))),
                }
                for sku in (0..3).map(sku) {
                    let level = shelves.level(&sku).unwrap_or_default();
                    let holding = held.iter().flatten().filter(|item| item.sku == sku);
                    prop_assert_eq!(level.reserved, holding.map(|item| item.quantity.get()).sum::<i64>());
                    prop_assert!(level.reserved <= level.on_hand);
                }
            }
        }
    }
}
