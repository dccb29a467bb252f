use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// How many units a line asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "i64")]
#[schema(minimum = 1, maximum = 10_000_000)]
pub struct Quantity(i64);

impl Quantity {
    pub const MAX: i64 = 10_000_000;

    pub fn get(self) -> i64 {
        self.0
    }
}

impl TryFrom<i64> for Quantity {
    type Error = String;

    fn try_from(units: i64) -> Result<Self, String> {
        if (1..=Self::MAX).contains(&units) { Ok(Self(units)) } else { Err(format!("must be from 1 to {}", Self::MAX)) }
    }
}
