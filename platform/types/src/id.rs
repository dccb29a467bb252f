//! Ids that cannot be mistaken for each other.

/// Declares an id type. Ids are UUIDv7, so they sort by age and new rows land at the end of an index.
#[macro_export]
macro_rules! id {
    ($(#[$meta:meta])* $vis:vis $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, utoipa::ToSchema, sqlx::Type)]
        #[schema(value_type = String, format = Uuid)]
        #[sqlx(transparent)]
        $vis struct $name(pub $crate::__private::uuid::Uuid);

        #[allow(dead_code, reason = "not every kind of id is listed both ways")]
        impl $name {
            /// Sorts before every id.
            $vis const FIRST: Self = Self($crate::__private::uuid::Uuid::nil());

            /// Sorts after every id: where a list that runs from new to old begins.
            $vis const LAST: Self = Self($crate::__private::uuid::Uuid::max());

            $vis fn generate() -> Self {
                Self($crate::__private::uuid::Uuid::now_v7())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::__private::uuid::Error;

            fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

id! {
    /// Names an order in every module.
    pub OrderId
}
