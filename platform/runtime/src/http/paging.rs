//! Keyset paging: a cursor is the key of the last item, so a deep page costs no more than the first.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::openapi::path::{Parameter, ParameterIn};
use utoipa::{IntoParams, ToSchema};

use super::Query;
use crate::db::json;
use crate::{Error, Result};

/// How many of the items with these sizes in bytes make a page. It ends once it holds 4 MiB.
pub fn fitting(sizes: impl IntoIterator<Item = i32>) -> usize {
    let mut room = 4_i64 << 20;
    let fits = |size: &i32| {
        let had_room = room > 0;
        room -= i64::from(*size);
        had_room
    };
    sizes.into_iter().take_while(fits).count()
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct List<T> {
    pub items: Vec<T>,
    /// Pass it as `cursor` for the next page. Null on the last.
    #[schema(required)]
    pub next_cursor: Option<String>,
}

/// `?limit=` and `?cursor=`, for a list sorted by `K`.
pub struct Paging<K> {
    pub after: Option<K>,
    limit: u16,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Parameters {
    /// How many items at most.
    #[param(minimum = 1, maximum = 500, default = 50)]
    limit: Option<u16>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

impl<K: Serialize> Paging<K> {
    /// How many rows to ask for: one more than the limit shows whether there is another page.
    pub fn fetch(&self) -> i64 {
        i64::from(self.limit) + 1
    }

    pub fn list<T>(&self, items: Vec<T>, key: impl Fn(&T) -> K) -> List<T> {
        self.cut_list(items, false, key)
    }

    /// For items that may have been cut short by [`fitting`], so that there are more however few they are.
    pub fn cut_list<T>(&self, mut items: Vec<T>, is_cut: bool, key: impl Fn(&T) -> K) -> List<T> {
        let more = is_cut || items.len() > self.limit.into();
        items.truncate(self.limit.into());
        let next_cursor = items.last().filter(|_| more).map(|last| hex::encode(json(&key(last))));
        List { items, next_cursor }
    }
}

impl<S: Sync, K: DeserializeOwned> FromRequestParts<S> for Paging<K> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let Query(Parameters { limit, cursor }) = Query::from_request_parts(parts, state).await?;
        let limit = limit.unwrap_or(50);
        if !(1..=500).contains(&limit) {
            return Err(Error::invalid("limit", "must be from 1 to 500"));
        }
        let key = |cursor| serde_json::from_slice(&hex::decode(cursor).ok()?).ok();
        let after = cursor
            .filter(|cursor| !cursor.is_empty())
            .map(|cursor| key(cursor).ok_or_else(|| Error::invalid("cursor", "is not a `next_cursor` of this list")));
        Ok(Self { after: after.transpose()?, limit })
    }
}

impl<K> IntoParams for Paging<K> {
    fn into_params(parameter_in: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        Parameters::into_params(parameter_in)
    }
}
