//! The moments in which writes are held. Nothing here takes longer for a larger schema.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use banyan_platform::db::Standing;
use tokio::time::{Instant, sleep};

use crate::end::{has_state, literal};
use crate::transfer::Transfer;
use crate::{replication, shape};

/// A hold is given up, and tried again, if the copy has not caught up by then.
const LONGEST_HOLD: Duration = Duration::from_millis(600);
/// How long the copy has to work off what piled up during a step, and then how long holds are tried.
const BACKLOG_PATIENCE: Duration = Duration::from_secs(3600);
const PATIENCE: Duration = Duration::from_secs(120);

/// Open transactions get 300 ms to end. The short deadlock timeout makes autovacuum give way
/// within that, and the idle timeout frees the module from a mover that has frozen.
const BEGIN_HOLD: &str = "BEGIN; SET LOCAL statement_timeout = '300ms'; SET LOCAL deadlock_timeout = '20ms';
                          SET LOCAL idle_in_transaction_session_timeout = '2s'; LOCK _gate";

/// Rights bind the module's role. This binds everyone, and survives a restore that drops rights.
const REFUSE: &str = "CREATE FUNCTION _refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    RAISE insufficient_privilege USING MESSAGE = format('%s has moved to the database %s', TG_TABLE_SCHEMA, TG_ARGV[0]);
END $$";

/// Since when writes have been held.
pub(crate) struct Held(Instant);

impl Transfer<'_> {
    /// Returns with no write open, new ones waiting, and the copy up to date.
    pub(crate) async fn hold(&mut self) -> Result<Held> {
        let tables = shape::relations(&mut self.source, "rp").await?.join(", ");
        // LOCK does not take sequences, but a change of owner locks one even if it changes nothing.
        let role = self.source.site.role.clone();
        let sequences = shape::relations(&mut self.source, "S").await?;
        let sequences = sequences.iter().map(|sequence| format!(r#"; ALTER SEQUENCE {sequence} OWNER TO "{role}""#));
        let lock = format!("{BEGIN_HOLD}; LOCK {tables} IN EXCLUSIVE MODE{}", sequences.collect::<String>());

        self.catch_up(Instant::now() + BACKLOG_PATIENCE).await?;
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            // Writes are not held for a copy that is far behind.
            if self.catch_up(Instant::now() + LONGEST_HOLD / 2).await? {
                let held = Held(Instant::now());
                match self.source.run(&lock).await {
                    Ok(()) if self.catch_up(held.0 + LONGEST_HOLD).await? => return Ok(held),
                    Err(error) if !has_state(&error, &["57014", "55P03", "40P01"]) => return Err(error),
                    _ => self.release(held).await?,
                }
            }
            sleep(Duration::from_secs(1)).await;
        }
        bail!(
            "for two minutes, either a transaction on {} stayed open (see pg_stat_activity in {}) or {} lagged behind",
            self.source.site.schema,
            self.moving.from,
            self.moving.to
        )
    }

    pub(crate) async fn release(&mut self, Held(since): Held) -> Result<()> {
        self.source.run("ROLLBACK").await?;
        self.pause = self.pause.max(since.elapsed());
        Ok(())
    }

    /// Whether all that is committed now reaches the copy by the deadline.
    async fn catch_up(&mut self, deadline: Instant) -> Result<bool> {
        let (began, token) = (Instant::now(), replication::call(&mut self.witness).await?);
        while Instant::now() < deadline {
            if replication::hear(&mut self.target, token).await? {
                return Ok(true);
            }
            sleep((began.elapsed() / 10).clamp(Duration::from_millis(1), Duration::from_millis(200))).await;
        }
        Ok(false)
    }

    /// Closes the old copy and opens the new.
    pub(crate) async fn switch(&mut self) -> Result<()> {
        let Held(since) = self.hold().await?;
        self.compare_heads().await?;
        for sequence in shape::relations(&mut self.source, "S").await? {
            let name = literal(&sequence);
            let carry =
                format!("SELECT format('SELECT setval(%L, %s, %L)', {name}, last_value, is_called) FROM {sequence}");
            self.target.run(self.source.text(carry).await?).await?;
        }
        // Replication does not wait for the disk. This commit does, for all that came before it too.
        let arriving = self.successor(Standing::Arriving { from: self.moving.from.clone() });
        arriving.write(&mut self.target.connection).await?;

        self.fence().await?;
        self.source.run("COMMIT").await?;
        self.target.site.open_on(&mut self.target.connection).await?;
        self.pause = self.pause.max(since.elapsed());
        Ok(())
    }

    async fn compare_heads(&mut self) -> Result<()> {
        const HEAD: &str = "SELECT position FROM event_head";
        let differences = shape::differences(&mut self.source, &mut self.target).await?;
        ensure!(differences.is_empty(), "tables changed during the move: {}", differences.join("; "));
        let (original, copy) = tokio::try_join!(self.source.text(HEAD), self.target.text(HEAD))?;
        ensure!(original == copy, "the event log is at {original}, but its copy at {copy}");
        Ok(())
    }

    async fn fence(&mut self) -> Result<()> {
        let (site, to) = (self.source.site.clone(), self.moving.to.clone());
        let triggers = shape::relations(&mut self.source, "rp").await?.into_iter().map(|table| {
            format!(
                "; CREATE TRIGGER _moved BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON {table}
                   FOR EACH STATEMENT EXECUTE FUNCTION _refuse({})",
                literal(&to)
            )
        });
        let (role, triggers) = (&site.role, triggers.collect::<String>());
        self.source.run(format!(r#"SET LOCAL ROLE "{role}"; {REFUSE}{triggers}; RESET ROLE"#)).await?;
        site.close(&mut self.source.connection, site.schema).await?;
        Ok(self.successor(Standing::Left { to }).write(&mut self.source.connection).await?)
    }
}
