use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Subscription, parking};
use crate::Result;

/// How a subscription is getting on.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SubscriptionStatus {
    pub name: String,
    /// The module that it follows.
    pub source: String,
    pub position: i64,
    /// How many events the source has published since. Null if that is not known.
    pub lag: Option<i64>,
    /// Counted up to 100,000.
    pub parked: i64,
    /// Whether it is a read model that is being filled from its owner's API.
    pub rebuilding: bool,
    /// Why it is not moving, if it is not.
    pub problem: Option<String>,
}

impl Subscription {
    /// Read from the cursor and the source's log, so it is true of whichever process does the work.
    pub async fn status(&self) -> Result<SubscriptionStatus> {
        let cursor = self.cursor().await?;
        let (lag, problem) = match self.lag(cursor).await {
            Ok(Ok(lag)) => (Some(lag), None),
            Ok(Err(gap)) => (None, Some(format!("stopped, because {}", gap.reason))),
            Err(error) => (None, Some(error.to_string())),
        };
        let (name, source) = (self.name.to_owned(), self.source.to_owned());
        let parked = parking::count(&self.db, self.name, 100_000).await?;
        let rebuilding = self.is_rebuilding().await?;
        Ok(SubscriptionStatus { name, source, position: cursor.position, lag, parked, rebuilding, problem })
    }
}
