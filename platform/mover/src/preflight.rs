//! All that is checked before anything is changed. Each finding names its fix.

use std::time::Duration;

use anyhow::{Result, ensure};
use banyan_platform::db::{Drift, Marker};
use sqlx::migrate::Migrator;
use tokio::time::{Instant, sleep};

use crate::end::{End, literal};
use crate::{replication, shape};

/// The subscription, and the two tables that it copies at a time.
const STREAMS: u8 = 3;

pub(crate) async fn check(
    source: &mut End,
    target: &mut End,
    marker: &Marker,
    migrations: &Migrator,
    origin: &str,
) -> Result<()> {
    let mut findings = [server(source).await?, server(target).await?].concat();
    // The other checks need the rights that these ask for.
    if findings.is_empty() {
        findings.extend(settings(source, target, marker.moving.is_some()).await?);
        findings.extend(schema(source, migrations).await?);
        findings.extend(destination(source, target).await?);
        findings.extend(processes(source, target).await?);
        if let Err(error) = replication::try_connecting(target, origin).await {
            let (from, to) = (&source.site.database, &target.site.database);
            findings.push(format!(
                "the server of {to} cannot replicate from {from} ({}); allow it in pg_hba.conf, or give \
                 --source-url the address by which it reaches {from}",
                error.root_cause()
            ));
        }
    }
    ensure!(findings.is_empty(), "{} cannot move yet:\n- {}", source.site.schema, findings.join("\n- "));
    Ok(())
}

/// Adds `finding` unless `condition` holds.
async fn require(findings: &mut Vec<String>, end: &mut End, condition: &str, finding: &str) -> Result<()> {
    if !end.holds(condition).await? {
        findings.push(format!("{}: {finding}", end.site.database));
    }
    Ok(())
}

async fn server(end: &mut End) -> Result<Vec<String>> {
    let mut findings = Vec::new();
    for (condition, finding) in [
        ("current_setting('server_version_num')::int >= 150000", "upgrade it to PostgreSQL 15 or later"),
        ("NOT pg_is_in_recovery()", "is a read replica; name its primary"),
        (
            "current_setting('is_superuser')::bool",
            "replication needs a superuser; give this command a superuser's URL for that database",
        ),
    ] {
        require(&mut findings, end, condition, finding).await?;
    }
    Ok(findings)
}

async fn settings(source: &mut End, target: &mut End, resuming: bool) -> Result<Vec<String>> {
    let mut findings = Vec::new();
    let logical = "current_setting('wal_level') = 'logical'";
    require(&mut findings, source, logical, "set wal_level = logical, and restart Postgres").await?;
    // An interrupted move has what it needs already.
    let needed = if resuming { 0 } else { STREAMS };
    let mut room = async |end: &mut End, setting: &str, users: &str| {
        let condition = format!("current_setting('{setting}')::int - count(*) >= {needed} FROM {users}");
        let finding = format!("raise {setting} to leave {STREAMS} free, and restart Postgres");
        require(&mut findings, end, &condition, &finding).await
    };
    room(source, "max_replication_slots", "pg_replication_slots").await?;
    room(source, "max_wal_senders", "pg_stat_replication").await?;
    room(target, "max_replication_slots", "pg_replication_origin_status").await?;
    room(target, "max_logical_replication_workers", "pg_stat_subscription WHERE pid IS NOT NULL").await?;
    room(target, "max_worker_processes", "pg_stat_activity WHERE backend_type LIKE 'logical replication%'").await?;
    Ok(findings)
}

async fn schema(source: &mut End, migrations: &Migrator) -> Result<Vec<String>> {
    let query = format!(
        "SELECT oid::regclass || finding FROM pg_class, LATERAL (SELECT CASE
            WHEN relkind IN ('m', 'f') THEN ' is a materialized view or a foreign table; drop it for the move'
            WHEN relkind <> 'r' THEN NULL
            WHEN relpersistence <> 'p' THEN ' is unlogged; ALTER TABLE it SET LOGGED'
            WHEN pg_get_replica_identity_index(oid) IS NULL AND relreplident <> 'f'
                THEN ' has no primary key, so replication would break its updates; add one'
         END) AS found (finding) WHERE {} AND finding IS NOT NULL",
        shape::OWN
    );
    let mut findings = source.texts(query).await?;
    let Drift { pending, unknown } = Drift::of(&mut source.connection, migrations).await?;
    if pending > 0 {
        findings.push("the schema has pending migrations; run `banyan migrate`".to_owned());
    }
    if unknown > 0 {
        findings.push("the schema is ahead of this release; move it with the release that migrated it".to_owned());
    }
    Ok(findings)
}

async fn destination(source: &mut End, target: &mut End) -> Result<Vec<String>> {
    let (mut findings, schema) = (Vec::new(), source.site.schema);
    if target.site.marker().await?.is_none() {
        let free = format!("NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = '{schema}')");
        let finding = format!("has a schema {schema} that is no copy of this module; drop or rename it");
        require(&mut findings, target, &free, &finding).await?;
    }
    let encoding = source.text("SHOW server_encoding").await?;
    let same = format!("current_setting('server_encoding') = '{encoding}'");
    require(&mut findings, target, &same, &format!("create the database with ENCODING '{encoding}'")).await?;
    Ok(findings)
}

/// Whether those that serve the module could follow it.
async fn processes(source: &mut End, target: &mut End) -> Result<Vec<String>> {
    let (mut findings, schema, to) = (Vec::new(), source.site.schema, target.site.database.clone());
    let logins = format!(
        "SELECT DISTINCT usename FROM pg_stat_activity
         WHERE datname = current_database() AND application_name = '{}' AND usename <> session_user",
        source.site.role
    );
    for login in source.texts(logins).await? {
        let exists = format!("EXISTS (SELECT FROM pg_roles WHERE rolname = {} AND rolcanlogin)", literal(&login));
        require(&mut findings, target, &exists, &format!("create the login {login}, which a server uses")).await?;
    }

    // See `Db::listener` for what these locks say.
    let knowing = |name: &str| {
        format!(
            "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 2
             AND classid = hashtext('knows {schema}')::oid AND objid = hashtext({})::oid",
            literal(name)
        )
    };
    let ignorant = format!(
        "SELECT coalesce(host(client_addr), 'this machine') FROM pg_stat_activity
         WHERE datname = current_database() AND pid IN ({} EXCEPT {})",
        knowing(""),
        knowing(&to)
    );
    // The name may have been added to the file a moment ago.
    let deadline = Instant::now() + Duration::from_secs(3);
    while Instant::now() < deadline && !source.texts(&ignorant).await?.is_empty() {
        sleep(Duration::from_millis(100)).await;
    }
    findings.extend(source.texts(&ignorant).await?.iter().map(|address| {
        format!("a process on {address} serves {schema} but does not know {to}; add {to} to its [databases]")
    }));
    Ok(findings)
}
