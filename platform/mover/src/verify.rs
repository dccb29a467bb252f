//! Compares every row of the two copies, while writes go on.

use anyhow::{Result, bail};
use banyan_platform::db::Step;

use crate::end::literal;
use crate::shape;
use crate::transfer::{Transfer, percent};

impl Transfer<'_> {
    /// Writes are held only to take a snapshot of one moment at both ends. Counts tables and rows.
    pub(crate) async fn verify(&mut self) -> Result<(usize, i64)> {
        const SNAPSHOT: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT";
        self.record(Step::Verifying, 0).await?;
        let held = self.hold().await?;
        tokio::try_join!(self.witness.run(SNAPSHOT), self.target.run(SNAPSHOT))?;
        self.release(held).await?;

        let (tables, mut rows) = (shape::relations(&mut self.witness, "r").await?, 0);
        for (done, table) in tables.iter().enumerate() {
            let columns = format!(
                "SELECT quote_ident(attname) FROM pg_attribute
                 WHERE attrelid = {}::regclass AND attnum > 0 AND NOT attisdropped",
                literal(table)
            );
            let columns = self.witness.texts(columns).await?.join(", ");
            // A sum needs no order, and so no sort and no agreement on collation.
            let checksum = format!(
                r#"SELECT count(*) || ' ' || coalesce(sum(hashtextextended(ROW({columns})::text COLLATE "C", 0)), 0)
                   FROM ONLY {table}"#
            );
            let (original, copy) = tokio::try_join!(self.witness.text(&checksum), self.target.text(&checksum))?;
            if original != copy {
                self.record(Step::Preparing, 0).await?;
                bail!(
                    "the copies of {table} differ (rows and checksum: {original} against {copy}); the next try starts over"
                );
            }
            rows += original.split(' ').next().unwrap_or_default().parse::<i64>()?;
            self.record(Step::Verifying, percent(done + 1, tables.len())).await?;
        }
        tokio::try_join!(self.witness.run("COMMIT"), self.target.run("COMMIT"))?;
        Ok((tables.len(), rows))
    }
}
