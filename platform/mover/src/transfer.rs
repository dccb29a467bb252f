//! The steps of a move, each recorded in the marker before it is taken.

use std::time::Duration;

use anyhow::Result;
use banyan_platform::db::{Marker, Move, Standing, Step};
use sqlx::migrate::Migrator;
use tokio::time::{Instant, sleep};

use crate::end::End;
use crate::{Receipt, copies, replication, shape};

pub(crate) struct Transfer<'a> {
    pub source: End,
    /// A second connection to the source, for what must not wait for the first to commit.
    pub witness: End,
    pub target: End,
    /// The source's, as it was found.
    pub marker: Marker,
    pub moving: Move,
    pub report: &'a dyn Fn(Step, u8),
    pub pause: Duration,
}

impl Transfer<'_> {
    pub(crate) async fn run(mut self, migrations: &Migrator, origin: &str) -> Result<Receipt> {
        if !replication::resume(&mut self.source, &mut self.target, &self.moving).await? {
            self.record(Step::Preparing, 0).await?;
            self.stop_replication().await?;
            let arriving = self.successor(Standing::Arriving { from: self.moving.from.clone() });
            copies::build(&mut self.source, &mut self.target, migrations, &arriving).await?;
            replication::start(&mut self.source, &mut self.target, &self.moving, origin).await?;
        }
        self.copy().await?;
        let (tables, rows) = self.verify().await?;
        self.record(Step::Switching, 0).await?;
        self.await_servers().await?;
        self.switch().await?;

        (self.report)(Step::Tidying, 0);
        self.stop_replication().await?;
        Marker { moving: None, ..self.successor(Standing::Home) }.write(&mut self.target.connection).await?;
        Ok(Receipt { tables, rows, pause: self.pause })
    }

    pub(crate) async fn record(&mut self, step: Step, percent: u8) -> Result<()> {
        self.moving = Move { step, percent, ..self.moving.clone() };
        let marker = Marker { moving: Some(self.moving.clone()), ..self.marker.clone() };
        marker.write(&mut self.source.connection).await?;
        (self.report)(step, percent);
        Ok(())
    }

    /// The marker that either end has once the module has switched.
    pub(crate) fn successor(&self, standing: Standing) -> Marker {
        let mut old_copies = self.marker.old_copies.clone();
        if !old_copies.contains(&self.moving.from) {
            old_copies.push(self.moving.from.clone());
        }
        let moving = Some(Move { step: Step::Tidying, percent: 0, ..self.moving.clone() });
        Marker { lineage: self.marker.lineage, epoch: self.marker.epoch + 1, standing, moving, old_copies }
    }

    async fn stop_replication(&mut self) -> Result<()> {
        replication::remove_subscription(&mut self.target).await?;
        replication::remove_publication(&mut self.source).await
    }

    /// Servers connect to the target when they see the move. One that does not is not waited for long.
    async fn await_servers(&mut self) -> Result<()> {
        let pooled = format!(
            "SELECT count(*) FROM pg_stat_activity
             WHERE datname = current_database() AND application_name = '{}' AND query !~ '^LISTEN'",
            self.source.site.role
        );
        let (wanted, began) = (self.source.text(&pooled).await?, Instant::now());
        while began.elapsed() < Duration::from_secs(5) && self.target.holds(format!("({pooled}) < {wanted}")).await? {
            sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }

    async fn copy(&mut self) -> Result<()> {
        self.record(Step::Copying, 0).await?;
        while replication::any_table_is_copying(&mut self.target).await? {
            replication::check(&mut self.target).await?;
            let percent = percent(bytes(&mut self.target).await?, bytes(&mut self.source).await?);
            if percent != self.moving.percent {
                self.record(Step::Copying, percent).await?;
            }
            // An idle subscription looks at its tables only once a second.
            replication::call(&mut self.witness).await?;
            sleep(Duration::from_millis(50)).await;
        }
        let tables = shape::relations(&mut self.target, "rp").await?;
        self.target.run(format!("ANALYZE {}", tables.join(", "))).await
    }
}

async fn bytes(end: &mut End) -> Result<usize> {
    let query = format!("SELECT sum(pg_table_size(oid)) FROM pg_class WHERE {} AND relkind = 'r'", shape::OWN);
    Ok(end.text(query).await?.parse()?)
}

/// Of a step that is not over.
pub(crate) fn percent(part: usize, whole: usize) -> u8 {
    u8::try_from(part * 100 / whole.max(1)).map_or(99, |percent| percent.min(99))
}
