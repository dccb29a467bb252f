//! Moves a Banyan module's schema to another database under live traffic.
//!
//! A closed copy is built and filled by logical replication, and compared with the original. Then
//! writes are held for a moment, and one commit in the old database closes it and names the new.
//! Before that commit the module is whole in the old database, and after it in the new, which any
//! process may open. So nothing depends on the mover staying alive.

mod copies;
mod end;
mod preflight;
mod replication;
mod shape;
mod switch;
mod transfer;
mod verify;

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use banyan_platform::Module;
use banyan_platform::db::{Databases, Marker, Move, Standing, Step};
use uuid::Uuid;

use crate::end::End;
use crate::transfer::Transfer;

/// The only one that may move a module, for as long as it lives.
pub struct Mover {
    databases: Databases,
    module: Module,
    home: End,
    marker: Marker,
}

pub struct Order<'a> {
    pub to: &'a str,
    /// How the target's server reaches the source, if not as this process does.
    pub source_url: Option<&'a str>,
    pub dry_run: bool,
}

pub enum Moved {
    AlreadyThere,
    WouldMove,
    Done(Receipt),
}

pub struct Receipt {
    pub tables: usize,
    pub rows: i64,
    /// The longest that writes were held at a time.
    pub pause: Duration,
}

pub struct Aborted {
    pub moving: Move,
    /// Why the other database could not be tidied. The module no longer depends on it.
    pub untidy: Option<anyhow::Error>,
}

impl Mover {
    pub async fn take(databases: &Databases, module: Module) -> Result<Self> {
        let name = module.name;
        let found = databases.locate(name).await?;
        let (site, _) = found.with_context(|| format!("{name} has no data yet; run `banyan migrate` first"))?;
        let mut home = End::lock(site).await?;
        let marker = Marker::read(&mut home.connection).await?;
        ensure!(marker.standing == Standing::Home, "{name} has just been moved; run this again");
        Ok(Self { databases: databases.clone(), module, home, marker })
    }

    pub fn database(&self) -> &str {
        &self.home.site.database
    }

    /// Starts a move, or carries on with the one that was interrupted.
    pub async fn move_to(mut self, order: Order<'_>, report: &dyn Fn(Step, u8)) -> Result<Moved> {
        let (name, to) = (self.module.name, order.to);
        match self.marker.moving.clone() {
            Some(moving) if moving.step == Step::Tidying && !order.dry_run => {
                let mut source = self.other(&moving.from).await?;
                replication::remove_publication(&mut source).await?;
                self.forget_move().await?;
            }
            Some(moving) if moving.step != Step::Tidying && moving.to != to => {
                bail!("{name} is on its way to {}; finish that move, or run `banyan data abort {name}`", moving.to)
            }
            _ => {}
        }
        if self.database() == to {
            return Ok(Moved::AlreadyThere);
        }
        let mut target = self.other(to).await?;
        let origin = order.source_url.map_or_else(|| replication::address(&self.home.site), str::to_owned);
        preflight::check(&mut self.home, &mut target, &self.marker, self.module.migrations, &origin).await?;
        if order.dry_run {
            return Ok(Moved::WouldMove);
        }
        let moving = self.marker.moving.clone().unwrap_or_else(|| Move {
            id: Uuid::new_v4(),
            from: self.database().to_owned(),
            to: to.to_owned(),
            step: Step::Preparing,
            percent: 0,
        });
        let witness = End::connect(self.home.site.clone()).await?;
        let Self { home: source, marker, module, .. } = self;
        let transfer = Transfer { source, witness, target, marker, moving, report, pause: Duration::ZERO };
        let receipt = transfer.run(module.migrations, &origin).await.with_context(|| {
            format!("the move stopped, and {name} is still served; run this again, or `banyan data abort {name}`")
        })?;
        Ok(Moved::Done(receipt))
    }

    /// Leaves the module where it is now, even if the other database is gone. `None` if it was not moving.
    pub async fn abort(mut self) -> Result<Option<Aborted>> {
        let Some(moving) = self.marker.moving.clone() else { return Ok(None) };
        let tidy_other = async {
            if moving.step == Step::Tidying {
                return replication::remove_publication(&mut self.other(&moving.from).await?).await;
            }
            let mut target = self.other(&moving.to).await?;
            replication::remove_subscription(&mut target).await?;
            copies::discard_arrival(&mut target, &self.marker, &moving.from).await
        };
        let untidy = tidy_other.await.err();
        self.forget_move().await?;
        Ok(Some(Aborted { moving, untidy }))
    }

    /// Deletes the closed copies in a database, and says how many there were.
    pub async fn drop_old(mut self, from: &str) -> Result<usize> {
        let name = self.module.name;
        ensure!(self.marker.moving.is_none(), "{name} is moving; finish that, or run `banyan data abort {name}`");
        let dropped = if from == self.database() {
            copies::drop_closed(&mut self.home).await?
        } else {
            copies::drop_closed(&mut self.other(from).await?).await?
        };
        self.marker.old_copies.retain(|database| database != from);
        self.marker.write(&mut self.home.connection).await?;
        Ok(dropped)
    }

    async fn other(&self, database: &str) -> Result<End> {
        let (name, here) = (self.module.name, self.database());
        let site = self.databases.site(database, name)?;
        if let Some(found) = site.marker().await? {
            ensure!(
                found.lineage == self.marker.lineage,
                "{database} holds the {name} of another installation; name a database without that schema"
            );
            ensure!(
                found.standing != Standing::Home,
                "{database} holds an open copy of {name}, as {here} does; if they are one database, name another, \
                 and if {database} was restored from before a move, drop its schema {name}"
            );
        }
        End::lock(site).await
    }

    async fn forget_move(&mut self) -> Result<()> {
        replication::remove_subscription(&mut self.home).await?;
        replication::remove_publication(&mut self.home).await?;
        self.marker.moving = None;
        Ok(self.marker.write(&mut self.home.connection).await?)
    }
}
