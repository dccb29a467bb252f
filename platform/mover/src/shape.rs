//! What a schema is made of. Names come quoted and, being on the search path, unqualified.

use anyhow::Result;

use crate::end::End;

/// All in the schema but the marker, the gate, the echo and the ledgers, which each copy has for itself.
pub(crate) const OWN: &str = "relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())
    AND relname NOT IN ('_residence', '_gate', '_echo', '_migrations', '_platform_migrations')";

/// Relations of these kinds: `r` holds rows, `p` is partitioned and `S` is a sequence.
pub(crate) async fn relations(end: &mut End, kinds: &str) -> Result<Vec<String>> {
    let kind = format!("strpos('{kinds}', relkind::text) > 0");
    end.texts(format!(r#"SELECT oid::regclass::text COLLATE "C" FROM pg_class WHERE {OWN} AND {kind} ORDER BY 1"#))
        .await
}

/// What the first has and the second lacks, or the other way round: relations, with their columns and bounds.
pub(crate) async fn differences(one: &mut End, other: &mut End) -> Result<Vec<String>> {
    let query = format!(
        "SELECT concat_ws(' ', oid::regclass, pg_get_expr(relpartbound, oid),
                (SELECT '(' || string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attname) || ')'
                 FROM pg_attribute WHERE attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped))
         FROM pg_class WHERE {OWN} AND relkind IN ('r', 'p', 'S', 'v')"
    );
    let (first, second) = tokio::try_join!(one.texts(&query), other.texts(&query))?;
    let only = |these: &[String], those: &[String], end: &End| -> Vec<_> {
        let only = these.iter().filter(|line| !those.contains(line));
        only.map(|line| format!("only in {}: {line}", end.site.database)).collect()
    };
    Ok([only(&first, &second, one), only(&second, &first, other)].concat())
}

/// Gives a newly migrated schema what the source has gained since: partitions, and an operator's indexes.
pub(crate) async fn imitate(source: &mut End, target: &mut End) -> Result<()> {
    let partitions = format!("FROM pg_class WHERE {OWN} AND relispartition AND relkind IN ('r', 'p')");
    let create = format!(
        "SELECT format('CREATE TABLE %s PARTITION OF %s %s', oid::regclass,
                       (SELECT inhparent::regclass FROM pg_inherits WHERE inhrelid = oid), pg_get_expr(relpartbound, oid))
                || coalesce(' PARTITION BY ' || pg_get_partkeydef(oid), '')
                || coalesce(' WITH (' || array_to_string(reloptions, ', ') || ')', '')
         {partitions} ORDER BY (SELECT count(*) FROM pg_partition_ancestors(oid))"
    );
    // A foreign key that points at its parent keeps a partition from being dropped until it is detached.
    let remove = format!(
        "SELECT format('ALTER TABLE %s DETACH PARTITION %2$s; DROP TABLE %2$s',
                       (SELECT inhparent::regclass FROM pg_inherits WHERE inhrelid = oid), oid::regclass)
         {partitions} ORDER BY (SELECT count(*) FROM pg_partition_ancestors(oid)) DESC"
    );
    target.run_generated(remove).await?;
    target.run(source.texts(create).await?.join(";")).await?;

    let indexes = format!(
        "SELECT regexp_replace(pg_get_indexdef(oid, 0, true), 'INDEX', 'INDEX IF NOT EXISTS')
         FROM pg_class WHERE {OWN} AND relkind IN ('i', 'I') AND NOT relispartition"
    );
    target.run(source.texts(indexes).await?.join(";").replace(" ON ONLY ", " ON ")).await
}
