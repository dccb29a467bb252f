//! What a module says of itself, in whichever process it runs.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use super::meter::{Meter, Traffic};
use crate::Result;
use crate::api::{Answers, Batch, one_by_one};
use crate::db::{Db, Residence};
use crate::events::{Subscription, SubscriptionStatus};

crate::api! {
    /// Every module serves this beside its own API.
    pub trait Inspect in "" {
        fn inspect(()) -> Answer<Inspection>;
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Inspection {
    pub process: Process,
    pub data: Residence,
    pub subscriptions: Vec<SubscriptionStatus>,
    pub traffic: Traffic,
}

/// One running `banyan serve`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Process {
    /// New at each start. Modules with the same one fail together.
    pub id: Uuid,
    pub pid: u32,
    pub version: String,
    /// False if it was started with `--no-workers`.
    pub workers: bool,
}

impl Process {
    pub(super) fn this(working: &AtomicBool) -> Self {
        static ID: LazyLock<Uuid> = LazyLock::new(Uuid::new_v4);
        let (version, workers) = (env!("CARGO_PKG_VERSION").to_owned(), working.load(Ordering::Relaxed));
        Self { id: *ID, pid: std::process::id(), version, workers }
    }
}

pub(super) struct Inspector {
    pub db: Db,
    pub subscriptions: Vec<Arc<Subscription>>,
    pub working: Arc<AtomicBool>,
    pub meter: Arc<Meter>,
}

impl Inspector {
    async fn look(&self) -> Result<Inspection> {
        let subscriptions = try_join_all(self.subscriptions.iter().map(|each| each.status())).await?;
        Ok(Inspection {
            process: Process::this(&self.working),
            data: self.db.residence().await?,
            subscriptions,
            traffic: self.meter.read(),
        })
    }
}

#[async_trait::async_trait]
impl Inspect for Inspector {
    async fn inspect(&self, batch: Batch<()>) -> Answers<Inspection> {
        one_by_one(batch, |()| self.look()).await
    }
}
