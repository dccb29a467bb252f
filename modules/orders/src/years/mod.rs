//! What keeps years of orders from slowing today's: partitions, the archive, and keys that expire.

pub(crate) mod archive;
mod partitions;

use std::num::NonZeroU8;
use std::time::Duration;

use banyan_platform::db::Db;
use banyan_platform::{Result, now};
use chrono::Months;

use crate::placement;

pub(crate) const TEND_EVERY: Duration = Duration::from_secs(600);

/// Any replica may do this at any time.
pub(crate) async fn tend(db: Db, archive_after_years: Option<NonZeroU8>) -> Result<()> {
    partitions::make_ahead(&db, now()).await?;
    // Before the archive, since keys are found through the orders that are live.
    while placement::expire_keys(&db).await? {}
    if let Some(years) = archive_after_years {
        let before = now() - Months::new(12 * u32::from(years.get()));
        while archive::put_away(&db, before).await? {}
        partitions::drop_emptied(&db, before).await?;
    }
    Ok(())
}
