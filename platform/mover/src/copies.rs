//! Closed copies: the one that a move fills, and those that moves leave behind.

use anyhow::{Result, ensure};
use banyan_platform::db::{self, Marker, Standing};
use sqlx::migrate::Migrator;

use crate::end::End;
use crate::shape;

/// Makes an empty, closed copy. It is built under another name, so that no process ever sees it open.
pub(crate) async fn build(source: &mut End, target: &mut End, migrations: &Migrator, marker: &Marker) -> Result<()> {
    let site = target.site.clone();
    let (schema, draft) = (site.schema, format!("{}_draft", site.schema));
    site.create_role(&mut target.connection).await?;
    admit_logins(source, target).await?;
    drop_schemas(target, "_draft").await?;
    site.create_schema(&mut target.connection, &draft, marker).await?;

    let connection = site.connect(&site.as_role(&site.login, &draft).options([("timezone", "UTC")])).await?;
    let mut builder = End { site: site.clone(), connection };
    db::migrate(&mut builder.connection, migrations).await?;
    // Rows that a migration seeds arrive with the others.
    let tables = shape::relations(&mut builder, "rp").await?;
    builder.run(format!("TRUNCATE {}", tables.join(", "))).await?;
    shape::imitate(source, &mut builder).await?;
    let differences = shape::differences(source, &mut builder).await?;
    ensure!(
        differences.is_empty(),
        "{schema} is not as its migrations make it; undo these changes, or put them in a migration:\n  {}",
        differences.join("\n  ")
    );
    site.close(&mut builder.connection, &draft).await?;

    let make_way = match site.marker().await? {
        Some(old) if is_old_copy(target, &old).await? => {
            format!(r#"ALTER SCHEMA "{schema}" RENAME TO "{schema}_old_{}""#, old.epoch)
        }
        Some(_) => format!(r#"DROP SCHEMA "{schema}" CASCADE"#),
        None => String::new(),
    };
    target.run(format!(r#"{make_way}; ALTER SCHEMA "{draft}" RENAME TO "{schema}""#)).await
}

/// Servers may log in as someone less than the mover does.
async fn admit_logins(source: &mut End, target: &mut End) -> Result<()> {
    let role = source.site.role.clone();
    let logins = "SELECT quote_ident(rolname) FROM pg_roles WHERE rolcanlogin AND NOT rolsuper";
    let present = target.texts(logins).await?;
    let members = source.texts(format!("{logins} AND pg_has_role(oid, '{role}', 'MEMBER')")).await?;
    for login in members.iter().filter(|login| present.contains(login)) {
        target.run(format!(r#"GRANT "{role}" TO {login}"#)).await?;
    }
    Ok(())
}

/// Deletes a copy that was never opened.
pub(crate) async fn discard_arrival(target: &mut End, home: &Marker, from: &str) -> Result<()> {
    drop_schemas(target, "_draft").await?;
    if let Some(Marker { standing: Standing::Arriving { .. }, .. }) = target.site.marker().await? {
        let standing = Standing::Left { to: from.to_owned() };
        leave_only_marker(target, &Marker { standing, moving: None, ..home.clone() }).await?;
    }
    Ok(())
}

/// Deletes every copy that the module has left in this database, and says how many there were.
pub(crate) async fn drop_closed(end: &mut End) -> Result<usize> {
    let set_aside = drop_schemas(end, "_old_[0-9]+").await?;
    match end.site.marker().await? {
        Some(old) if is_old_copy(end, &old).await? => leave_only_marker(end, &old).await.map(|()| set_aside + 1),
        _ => Ok(set_aside),
    }
}

async fn is_old_copy(end: &mut End, marker: &Marker) -> Result<bool> {
    Ok(matches!(marker.standing, Standing::Left { .. }) && !shape::relations(end, "r").await?.is_empty())
}

/// The marker still shows the way to a process that looks here.
async fn leave_only_marker(end: &mut End, marker: &Marker) -> Result<()> {
    let site = end.site.clone();
    let mut transaction = sqlx::Connection::begin(&mut end.connection).await?;
    let drop = format!(r#"DROP SCHEMA "{}" CASCADE"#, site.schema);
    sqlx::raw_sql(sqlx::AssertSqlSafe(drop)).execute(&mut *transaction).await?;
    site.create_schema(&mut transaction, site.schema, marker).await?;
    site.close(&mut transaction, site.schema).await?;
    Ok(transaction.commit().await?)
}

/// Those of the module's role whose name is the module's followed by this pattern.
async fn drop_schemas(end: &mut End, suffix: &str) -> Result<usize> {
    let (schema, role) = (end.site.schema, &end.site.role);
    let drops = format!(
        "SELECT format('DROP SCHEMA %I CASCADE', nspname) FROM pg_namespace
         WHERE nspname ~ '^{schema}{suffix}$' AND pg_get_userbyid(nspowner) = '{role}'"
    );
    let drops = end.texts(drops).await?;
    end.run(drops.join(";")).await.map(|()| drops.len())
}
