//! A file of products is stored as a job, checked from end to end, and then applied in batches.
//!
//! [`formats`] turns its bytes into records, [`reading`] those into changes, and [`runner`] makes them.

mod formats;
pub(crate) mod job;
mod reading;
mod routes;
mod runner;
mod shop;
mod store;
mod upload;

use std::sync::Arc;
use std::time::Duration;

use banyan_platform::Wiring;
use banyan_platform::db::Db;
use banyan_platform::http::Access;
use tokio::sync::Notify;

use self::shop::Shop;

struct Imports {
    db: Db,
    shop: Shop,
    queued: Notify,
}

pub(crate) fn wire(wiring: &mut Wiring) -> anyhow::Result<()> {
    let imports = Arc::new(Imports { db: wiring.db(), shop: Shop::new(wiring)?, queued: Notify::new() });
    wiring.routes(Access::Staff, routes::staff().with_state(Arc::clone(&imports)));
    wiring.works("imports", move || runner::run_all(Arc::clone(&imports)));
    let db = wiring.db();
    wiring.every("old-imports", Duration::from_secs(300), move || store::tidy(db.clone()));
    Ok(())
}
