//! An order's number is a part of its id, so it takes no sequence to make and no index to find.

use std::fmt;
use std::str::FromStr;

use banyan_platform::Time;
use banyan_types::OrderId;
use serde::{Deserialize, Serialize, Serializer};
use utoipa::ToSchema;
use uuid::Uuid;

/// Crockford's base 32, which has no letters that are taken for digits.
const DIGITS: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const LENGTH: usize = 10;
const RANDOM_BITS: u32 = 18;

/// An id begins with its time in milliseconds, so a span of time is a range of ids.
pub fn first_id_at(time: Time) -> OrderId {
    OrderId(Uuid::from_u128(u128::try_from(time.timestamp_millis()).unwrap_or(0) << 80))
}

/// Short enough to read out, such as `DD9F4-7XM2B`. Two orders of the same second share one with a
/// chance of 1 in 262,144, so it finds an order but does not stand in for its id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(value_type = String, example = "DD9F4-7XM2B")]
pub struct OrderNumber(u64);

impl OrderNumber {
    /// The second in which the id was made, then its last bits.
    pub fn of(id: OrderId) -> Self {
        let (high, low) = id.0.as_u64_pair();
        Self((((high >> 16) / 1000) << RANDOM_BITS) | (low % (1 << RANDOM_BITS)))
    }

    /// The start of the second in which its order was placed.
    pub fn second(self) -> Time {
        Time::UNIX_EPOCH + std::time::Duration::from_secs(self.0 >> RANDOM_BITS)
    }

    /// The last four hexadecimal digits of its order's id.
    pub fn id_ending(self) -> String {
        format!("{:04x}", self.0 & 0xffff)
    }
}

impl fmt::Display for OrderNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = [b'-'; LENGTH + 1];
        for place in 0..LENGTH {
            let digit = (self.0 >> (5 * (LENGTH - 1 - place))) & 31;
            text[place + place / (LENGTH / 2)] = DIGITS[digit as usize];
        }
        f.pad(str::from_utf8(&text).expect("the digits are ASCII"))
    }
}

/// Forgives case, spacing, and letters heard for digits.
impl FromStr for OrderNumber {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let value = |written: u8| {
            let meant = match written.to_ascii_uppercase() {
                b'O' => b'0',
                b'I' | b'L' => b'1',
                other => other,
            };
            (0..).zip(DIGITS).find_map(|(value, digit)| (*digit == meant).then_some(value))
        };
        let digits: Option<Vec<u64>> = text.bytes().filter(|it| !b"- ".contains(it)).map(value).collect();
        let digits = digits.filter(|it| it.len() == LENGTH).ok_or("must be an order number, such as DD9F4-7XM2B")?;
        Ok(Self(digits.into_iter().fold(0, |number, digit| (number << 5) | digit)))
    }
}

impl TryFrom<String> for OrderNumber {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl Serialize for OrderNumber {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}
