use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::text;

text! {
    /// A part of an address that must be given.
    pub AddressLine, 1..=500
}

text! {
    /// A part of an address that may be blank.
    pub AddressExtra, 0..=500
}

/// An ISO 3166-1 alpha-2 code, such as `GB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String", into = "String")]
#[schema(value_type = String, pattern = "^[A-Z]{2}$")]
pub struct Country([u8; 2]);

impl TryFrom<String> for Country {
    type Error = &'static str;

    fn try_from(code: String) -> Result<Self, Self::Error> {
        match *code.as_bytes() {
            [a @ b'A'..=b'Z', b @ b'A'..=b'Z'] => Ok(Self([a, b])),
            _ => Err("must be an ISO 3166 code of two capital letters, such as GB"),
        }
    }
}

impl From<Country> for String {
    fn from(country: Country) -> Self {
        country.0.map(char::from).iter().collect()
    }
}

impl fmt::Display for Country {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from(*self))
    }
}

/// Where a parcel goes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Address {
    pub name: AddressLine,
    pub line1: AddressLine,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line2: Option<AddressExtra>,
    pub city: AddressLine,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<AddressExtra>,
    /// Some countries have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub postal_code: Option<AddressExtra>,
    pub country: Country,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phone: Option<AddressExtra>,
}

impl Address {
    /// For storing: the fields in order and without their names, which reads back as an `Address`. So
    /// a new field goes last, with a default, and is stored only once the release before can read it.
    pub fn compact(&self) -> impl Serialize {
        let Self { name, line1, line2, city, region, postal_code, country, phone } = self;
        (name, line1, line2, city, region, postal_code, country, phone)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn the_stored_form_keeps_each_field_in_its_place() {
        let named = json!({"name": "n", "line1": "1", "line2": "2", "city": "c", "region": "r",
                           "postal_code": "z", "country": "GB", "phone": "p"});
        let (address, stored) =
            (from_value::<Address>(named).unwrap(), json!(["n", "1", "2", "c", "r", "z", "GB", "p"]));
        assert_eq!(json!(address.compact()), stored);
        assert_eq!(from_value::<Address>(stored).unwrap(), address);
    }
}
