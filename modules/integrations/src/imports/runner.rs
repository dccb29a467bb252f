//! Runs imports one after another, and carries on with whichever a dead process left.
//!
//! Reading a file always gives the same rows, and applying a row twice is harmless. So to carry on
//! is to read it again and pass over the rows that are recorded as done.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use banyan_platform::backoff::Backoff;
use banyan_platform::{Error, Result, deadline};
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout};

use super::job::{Import, Status, Tally};
use super::reading::{Batch, Survey};
use super::store::{self, LEASE, Run};
use super::upload::Upload;
use super::{Imports, shop};
use crate::excerpt::excerpt;

/// How often to look for an import that another process accepted or left.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Far more than a batch needs: one that is sent again counts what it did the first time as unchanged.
const BATCH_TIME: Duration = Duration::from_secs(30);
/// As a multiple of the time worked. Each row makes more work for the storefront than for the import.
const REST: u32 = 5;
const LONGEST_REST: Duration = Duration::from_secs(1);

pub(super) async fn run_all(imports: Arc<Imports>) -> Result<()> {
    loop {
        let Some(run) = store::claim(&imports.db).await? else {
            let _ = timeout(LOOK_EVERY, imports.queued.notified()).await;
            continue;
        };
        let outcome = tokio::select! {
            outcome = imports.run(run) => outcome,
            lost = imports.hold_lease(run) => lost,
        };
        match outcome {
            Err(error) if !error.is_outage() => {
                store::set_status(&imports.db, run.import, Status::Failed, Some(&excerpt(&error.to_string()))).await?;
            }
            outcome => outcome?,
        }
    }
}

impl Imports {
    async fn hold_lease(&self, run: Run) -> Result<()> {
        while run.renew(&self.db).await? {
            sleep(LEASE / 4).await;
        }
        Ok(())
    }

    async fn run(&self, run: Run) -> Result<()> {
        let import = store::find(&self.db, run.import).await?.ok_or_else(|| Error::not_found("import"))?;
        let (db, job) = (self.db.clone(), import.clone());
        let survey = spawn_blocking(move || Survey::of(Upload::open(&db, job.id), job.options));
        let survey = survey.await.map_err(Error::fault)??;
        let total_rows = survey.rows;

        let (db, (sender, mut batches)) = (self.db.clone(), mpsc::channel(1));
        let reader = spawn_blocking(move || {
            let send = |batch| sender.blocking_send(batch).map_err(|_| Error::unavailable("the import has stopped"));
            survey.read(Upload::open(&db, import.id), import.done_rows, send)
        });
        // Two at once, so that the catalog works on one while the warehouse works on the other.
        let batches = stream::poll_fn(|context| batches.poll_recv(context));
        let mut tallies = pin!(batches.map(|batch| self.apply(&import, batch)).buffered(2));
        let mut rested_at = Instant::now();
        while let Some(tally) = tallies.next().await {
            if !run.record(&self.db, total_rows, &tally?).await? {
                return Ok(());
            }
            if self.shop.is_busy().await {
                sleep((REST * rested_at.elapsed()).min(LONGEST_REST)).await;
            }
            rested_at = Instant::now();
        }
        reader.await.map_err(Error::fault)??;
        store::set_status(&self.db, run.import, Status::Done, None).await
    }

    async fn apply(&self, import: &Import, batch: Batch) -> Result<Tally> {
        let patched = self.patiently(import, || self.shop.patch(import, &batch)).await?;
        let counted = self.patiently(import, || self.shop.count(import, &batch, &patched)).await?;
        Ok(shop::tally(&batch, patched, counted))
    }

    /// Waits out an outage or a pause, and lets staff see why nothing moves.
    async fn patiently<T, F: Future<Output = Result<T>>>(&self, import: &Import, call: impl Fn() -> F) -> Result<T> {
        let mut failures = 0;
        loop {
            match deadline::within(BATCH_TIME, call()).await.unwrap_or_else(|| Err(Error::timed_out("a module"))) {
                Err(error) if error.is_outage() => {
                    // Its own task: this one is not polled while the batch before is recorded,
                    // and must not sit on a connection meanwhile.
                    let (db, id, why) = (self.db.clone(), import.id, error.to_string());
                    let noted =
                        tokio::spawn(async move { store::set_status(&db, id, Status::Running, Some(&why)).await });
                    noted.await.map_err(Error::fault)??;
                    failures += 1;
                    sleep(Backoff::OUTAGE.after(failures)).await;
                }
                outcome => return outcome,
            }
        }
    }
}
