//! Text of a bounded length that Postgres can store.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, de};
use utoipa::ToSchema;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TextError {
    #[error("must not be empty")]
    Empty,
    #[error("must be at most {0} characters long")]
    TooLong(usize),
    #[error("must not contain a NUL character")]
    Nul,
}

pub fn check_text(text: &str, min: usize, max: usize) -> Result<(), TextError> {
    if text.len() < min {
        Err(TextError::Empty)
    } else if text.len() > max && text.chars().nth(max).is_some() {
        Err(TextError::TooLong(max))
    } else if text.contains('\0') {
        Err(TextError::Nul)
    } else {
        Ok(())
    }
}

/// Deserializes a type that is written as text, without copying the text first.
pub fn from_text<'de, D: Deserializer<'de>, T: FromStr<Err: fmt::Display>>(from: D) -> Result<T, D::Error> {
    struct Parse<T>(PhantomData<T>);

    impl<T: FromStr<Err: fmt::Display>> de::Visitor<'_> for Parse<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
            text.parse().map_err(E::custom)
        }
    }

    from.deserialize_string(Parse(PhantomData))
}

/// Declares a text type with a length in characters: `1..=N`, or `0..=N` if it may be empty.
/// Short text needs no allocation, and a clone never does.
#[macro_export]
macro_rules! text {
    ($(#[$meta:meta])* $vis:vis $name:ident, $min:tt..=$max:tt) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, utoipa::ToSchema)]
        #[schema(value_type = String, min_length = $min, max_length = $max)]
        $vis struct $name($crate::__private::SmolStr);

        const _: () = {
            use $crate::__private::{check_text, serde};

            impl std::str::FromStr for $name {
                type Err = $crate::TextError;

                fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
                    check_text(text, $min, $max).map(|()| Self(text.into()))
                }
            }

            impl std::ops::Deref for $name {
                type Target = str;

                fn deref(&self) -> &str {
                    &self.0
                }
            }

            impl std::fmt::Display for $name {
                fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                    self.0.fmt(f)
                }
            }

            impl<'de> serde::Deserialize<'de> for $name {
                fn deserialize<D: serde::Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
                    $crate::from_text(from)
                }
            }

            $crate::stored_as_text!($name, |text| &**text);
        };
    };
}

/// Stores a type in a `text` column: written as the given `&str`, read back with `FromStr`.
#[macro_export]
macro_rules! stored_as_text {
    ($name:ty, |$value:ident| $text:expr) => {
        const _: () = {
            use $crate::__private::sqlx::{self, encode::IsNull, error::BoxDynError, postgres::*};

            impl sqlx::Type<Postgres> for $name {
                fn type_info() -> PgTypeInfo {
                    <&str as sqlx::Type<Postgres>>::type_info()
                }
            }

            impl PgHasArrayType for $name {
                fn array_type_info() -> PgTypeInfo {
                    <&str>::array_type_info()
                }
            }

            impl sqlx::Encode<'_, Postgres> for $name {
                fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> std::result::Result<IsNull, BoxDynError> {
                    let $value = self;
                    <&str as sqlx::Encode<Postgres>>::encode($text, buffer)
                }
            }

            impl sqlx::Decode<'_, Postgres> for $name {
                fn decode(value: PgValueRef<'_>) -> std::result::Result<Self, BoxDynError> {
                    Ok(value.as_str()?.parse()?)
                }
            }
        };
    };
}

/// Declares an enum of plain names, spelled alike in JSON, in a `text` column and in messages.
// The names are taken as `tt`, because the schema's derive cannot see into a `literal`.
#[macro_export]
macro_rules! names {
    ($(#[$meta:meta])* $vis:vis enum $name:ident { $($(#[$doc:meta])* $variant:ident = $text:tt,)+ }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
        $(#[$meta])*
        $vis enum $name {
            $($(#[$doc])* #[serde(rename = $text)] $variant,)+
        }

        impl $name {
            $vis fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> std::result::Result<Self, String> {
                match text {
                    $($text => Ok(Self::$variant),)+
                    _ => Err(format!("`{text}` is not one of {}", [$($text),+].join(", "))),
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        $crate::stored_as_text!($name, |name| name.as_str());
    };
}

text! {
    /// Names a product. Case matters.
    pub Sku, 1..=255
}

text! {
    /// What a product is called.
    pub Title, 1..=1000
}

text! {
    /// A customer, as the shop's identity provider names them.
    pub CustomerId, 1..=255
}

text!(Token, 0..=1000);

/// Stands for a means of payment at the gateway. It is never shown again.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type)]
#[schema(value_type = String, max_length = 1000)]
#[sqlx(transparent)]
pub struct PaymentToken(Token);

impl PaymentToken {
    pub fn new(token: &str) -> Result<Self, TextError> {
        token.parse().map(Self)
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for PaymentToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("PaymentToken(..)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn length_counts_characters_not_bytes() {
        assert!("Ä".repeat(255).parse::<Sku>().is_ok());
        assert_eq!("a".repeat(256).parse::<Sku>(), Err(TextError::TooLong(255)));
    }

    #[test]
    fn what_postgres_cannot_store_is_refused() {
        assert_eq!("a\0".parse::<Sku>(), Err(TextError::Nul));
        assert_eq!("".parse::<Sku>(), Err(TextError::Empty));
    }

    #[test]
    fn a_name_is_spelled_alike_in_json_and_in_its_schema() {
        names! {
            enum Status {
                OnHold = "on_hold",
            }
        }
        let schema = serde_json::json!(<Status as utoipa::PartialSchema>::schema());
        assert_eq!(schema["enum"], serde_json::json!([Status::OnHold]));
    }

    #[test]
    fn a_payment_token_stays_out_of_logs() {
        assert!(!format!("{:?}", PaymentToken::new("tok_ok").unwrap()).contains("tok_ok"));
    }
}
