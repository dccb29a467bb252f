//! The publication, the slot and the subscription that carry a module's rows.

use std::time::Duration;

use anyhow::{Result, ensure};
use banyan_platform::db::{Move, Site, Step};
use sqlx::ConnectOptions;
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use crate::end::{End, has_state, literal};
use crate::shape;

/// Of the publication and of the subscription, each in its own database.
fn name(end: &End) -> String {
    format!("banyan_move_{}", end.site.schema)
}

/// Slots belong to the cluster, and the subscription of an abandoned move must not find a later one's.
fn slot(end: &End, moving: &Move) -> String {
    format!("{}_{}", name(end), &moving.id.simple().to_string()[..12])
}

fn subscription(target: &End) -> String {
    let here = "(SELECT oid FROM pg_database WHERE datname = current_database())";
    format!("pg_subscription WHERE subname = '{}' AND subdbid = {here}", name(target))
}

/// A site's URL, without the parameters that only this process understands.
pub(crate) fn address(site: &Site) -> String {
    let mut url = site.login.to_url_lossy();
    let kept = url.query_pairs().into_owned().filter(|(key, _)| ["sslmode", "hostaddr"].contains(&&**key));
    let kept: Vec<_> = kept.collect();
    url.query_pairs_mut().clear().extend_pairs(kept).append_pair("connect_timeout", "10");
    url.into()
}

/// Keeps what follows out of the server's log, as `CREATE SUBSCRIPTION` holds the source's password.
async fn stop_logging_statements(target: &mut End) -> Result<()> {
    let settings = "SET log_min_error_statement = panic; SET log_statement = none; SET log_transaction_sample_rate = 0;
                    SET log_min_duration_statement = -1; SET log_min_duration_sample = -1";
    target.run(settings).await
}

/// Has the target's server connect to the source, and leaves nothing behind.
pub(crate) async fn try_connecting(target: &mut End, origin: &str) -> Result<()> {
    let (name, origin) = (name(target), literal(origin));
    let options = "create_slot = false, slot_name = NONE, enabled = false, copy_data = false";
    let create =
        format!("BEGIN; CREATE SUBSCRIPTION {name}_trial CONNECTION {origin} PUBLICATION {name} WITH ({options})");
    stop_logging_statements(target).await?;
    let tried = target.run(create).await;
    target.run("ROLLBACK").await.and(tried)
}

pub(crate) async fn start(source: &mut End, target: &mut End, moving: &Move, origin: &str) -> Result<()> {
    let (name, slot, origin) = (name(source), slot(source, moving), literal(origin));
    let tables = shape::relations(source, "r").await?.join(", ONLY ");
    source.run(format!("CREATE PUBLICATION {name} FOR TABLE _echo, ONLY {tables}")).await?;
    // Within one cluster, a subscription that made its own slot would wait for itself.
    source.run(format!("SELECT pg_create_logical_replication_slot('{slot}', 'pgoutput')")).await?;
    // Later servers would apply rows as the module's role, to which the copy is closed.
    let as_owner = if target.connection.server_version_num() >= Some(160_000) { ", run_as_owner = true" } else { "" };
    let options =
        format!("create_slot = false, slot_name = {slot}, enabled = false, disable_on_error = true{as_owner}");
    stop_logging_statements(target).await?;
    target.run(format!("CREATE SUBSCRIPTION {name} CONNECTION {origin} PUBLICATION {name} WITH ({options})")).await?;
    // Each table is copied through a slot that Postgres names after the subscription. The source must
    // know those names to be tidied without the target.
    let names = "SELECT format('^pg_%s_sync_[0-9]+_%s$', oid, (pg_control_system()).system_identifier) FROM";
    let names = target.text(format!("{names} {}", subscription(target))).await?;
    source.run(format!("COMMENT ON PUBLICATION {name} IS '{names}'")).await?;
    target.run(format!("ALTER SUBSCRIPTION {name} ENABLE")).await
}

/// Sets an interrupted move's replication going again, if all of it is still there.
pub(crate) async fn resume(source: &mut End, target: &mut End, moving: &Move) -> Result<bool> {
    let slot = slot(source, moving);
    let whole = moving.step != Step::Preparing
        && source
            .holds(format!(
                "EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = '{slot}' AND wal_status <> 'lost')
             AND (SELECT count(*) FROM pg_publication_tables WHERE pubname = '{}')
               = (SELECT count(*) + 1 FROM pg_class WHERE {} AND relkind = 'r')",
                name(source),
                shape::OWN
            ))
            .await?
        && target.holds(format!("EXISTS (SELECT FROM {} AND subslotname = '{slot}')", subscription(target))).await?
        && shape::differences(source, target).await?.is_empty();
    if whole {
        target.run(format!("ALTER SUBSCRIPTION {} ENABLE", name(target))).await?;
    }
    Ok(whole)
}

/// Fails if the subscription has stopped on an error.
pub(crate) async fn check(target: &mut End) -> Result<()> {
    let running = target.holds(format!("subenabled FROM {}", subscription(target))).await?;
    ensure!(running, "replication into {} has failed; the log of that server says why", target.site.database);
    Ok(())
}

pub(crate) async fn any_table_is_copying(target: &mut End) -> Result<bool> {
    let ours = format!("srsubid = (SELECT oid FROM {})", subscription(target));
    target.holds(format!("EXISTS (SELECT FROM pg_subscription_rel WHERE {ours} AND srsubstate <> 'r')")).await
}

/// Writes a row that will arrive after all that has committed so far.
pub(crate) async fn call(source: &mut End) -> Result<Uuid> {
    let token = Uuid::new_v4();
    source.run(format!("DELETE FROM _echo; INSERT INTO _echo VALUES ('{token}')")).await.map(|()| token)
}

/// Whether that row has arrived.
pub(crate) async fn hear(target: &mut End, token: Uuid) -> Result<bool> {
    check(target).await?;
    target.holds(format!("EXISTS (SELECT FROM _echo WHERE token = '{token}')")).await
}

/// Does not need the source.
pub(crate) async fn remove_subscription(target: &mut End) -> Result<()> {
    if target.holds(format!("EXISTS (SELECT FROM {})", subscription(target))).await? {
        let name = name(target);
        target.run(format!("ALTER SUBSCRIPTION {name} DISABLE")).await?;
        target.run(format!("ALTER SUBSCRIPTION {name} SET (slot_name = NONE); DROP SUBSCRIPTION {name}")).await?;
    }
    Ok(())
}

/// With its slots, including those that Postgres makes for each table while it is copied. Does not
/// need the target.
pub(crate) async fn remove_publication(source: &mut End) -> Result<()> {
    let name = name(source);
    let query = format!("SELECT obj_description(oid, 'pg_publication') FROM pg_publication WHERE pubname = '{name}'");
    let copying = source.text(query).await?;
    let slots = format!(
        "pg_replication_slots WHERE database = current_database()
         AND (slot_name ~ '^{name}_[0-9a-f]{{12}}$' OR slot_name ~ nullif({}, ''))",
        literal(&copying)
    );
    let deadline = Instant::now() + Duration::from_secs(30);
    while source.holds(format!("EXISTS (SELECT FROM {slots})")).await? {
        ensure!(Instant::now() < deadline, "a replication slot in {} is still in use", source.site.database);
        source.run(format!("SELECT pg_terminate_backend(active_pid) FROM {slots}")).await?;
        match source.run(format!("SELECT pg_drop_replication_slot(slot_name) FROM {slots}")).await {
            // Its sender has yet to go, or has taken it along.
            Err(error) if has_state(&error, &["55006", "42704"]) => sleep(Duration::from_millis(20)).await,
            dropped => dropped?,
        }
    }
    source.run(format!("DROP PUBLICATION IF EXISTS {name}")).await
}
