//! The only place where money is rounded.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// `amount × part / whole` to the nearest minor unit, a half going up. `part` is at most `whole`.
pub(crate) fn portion(amount: i64, part: i64, whole: i64) -> i64 {
    if part == 0 || amount == 0 {
        return 0;
    }
    let rounded = (i128::from(amount) * i128::from(part) + i128::from(whole / 2)) / i128::from(whole);
    rounded.try_into().expect("a portion is at most the amount")
}

/// Takes the same fraction of one amount after another. It is the running total that is rounded, so
/// the shares add up to the rounded fraction of the sum, and each is within a unit of exact.
pub(super) struct Shares {
    part: i64,
    whole: i64,
    seen: i64,
    taken: i64,
}

impl Shares {
    pub(super) fn new(part: i64, whole: i64) -> Self {
        Self { part, whole, seen: 0, taken: 0 }
    }

    pub(super) fn next(&mut self, amount: i64) -> i64 {
        let before = self.taken;
        self.seen += amount;
        self.taken = portion(self.seen, self.part, self.whole);
        self.taken - before
    }
}

/// From 0 to 100, with up to four decimals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "f64", into = "f64")]
#[schema(value_type = f64, minimum = 0, maximum = 100)]
pub(crate) struct Percent(u32);

impl Percent {
    pub(super) const WHOLE: i64 = 1_000_000;

    pub(super) fn millionths(self) -> i64 {
        self.0.into()
    }
}

impl TryFrom<f64> for Percent {
    type Error = &'static str;

    fn try_from(percent: f64) -> Result<Self, Self::Error> {
        let written = Decimal::try_from(percent).ok().filter(|_| (0.0..=100.0).contains(&percent));
        let millionths = written.map(|it| it * Decimal::from(10_000)).filter(Decimal::is_integer);
        let millionths = millionths.and_then(|it| it.try_into().ok());
        millionths.map(Self).ok_or("a percentage must be from 0 to 100, with at most four decimals")
    }
}

impl From<Percent> for f64 {
    fn from(percent: Percent) -> Self {
        Self::from(percent.0) / 10_000.0
    }
}
