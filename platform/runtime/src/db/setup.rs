//! Gives a module its role and schema, and migrates the schema as that role.

use anyhow::{Context, bail};
use sqlx::migrate::Migrator;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection};

use super::{Db, as_role};

impl Db {
    /// Safe to run from several processes at once.
    pub async fn migrate(&self, migrations: &Migrator) -> anyhow::Result<()> {
        let (schema, role, login) = (self.0.schema, self.0.role.as_str(), &self.0.login);
        let mut connection = login.connect().await.with_context(|| {
            format!("cannot connect to Postgres at {}:{}; check DATABASE_URL", login.get_host(), login.get_port())
        })?;
        provision(&mut connection, schema, role).await?;
        connection.close().await?;

        let mut connection = as_role(login, role, schema).connect().await?;
        for (migrations, ledger) in
            [(&banyan_migrations::PLATFORM, "_platform_migrations"), (migrations, "_migrations")]
        {
            let mut migrator = Migrator::with_migrations(migrations.iter().cloned().collect());
            // During a rolling upgrade the schema is a release ahead of some processes.
            migrator.set_ignore_missing(true).dangerous_set_table_name(ledger);
            migrator
                .run_direct(None, &mut connection, false)
                .await
                .with_context(|| format!("cannot migrate {schema}"))?;
        }
        Ok(connection.close().await?)
    }
}

async fn provision(connection: &mut PgConnection, schema: &str, role: &str) -> anyhow::Result<()> {
    let existing = sqlx::query!(
        r#"SELECT pg_get_userbyid(nspowner)::text AS "owner!", pg_has_role(nspowner, 'MEMBER') AS "granted!"
           FROM pg_namespace WHERE nspname = $1"#,
        schema
    )
    .fetch_optional(&mut *connection)
    .await?;
    match existing {
        Some(found) if found.owner != role => bail!(
            "the schema {schema} belongs to {}, not to {role}; give Banyan a database of its own, or set \
             postgres.role_prefix to the prefix that this one was made with",
            found.owner
        ),
        Some(found) if found.granted => return Ok(()),
        _ => {}
    }
    for statement in [
        format!(r#"CREATE ROLE "{role}" NOLOGIN"#),
        format!(r#"GRANT "{role}" TO CURRENT_USER"#),
        format!(r#"CREATE SCHEMA IF NOT EXISTS "{schema}" AUTHORIZATION "{role}""#),
    ] {
        match sqlx::raw_sql(AssertSqlSafe(statement.as_str())).execute(&mut *connection).await {
            Err(error) if !made_meanwhile(&error) => {
                bail!("`{statement}` failed: {error}; the login needs CREATEROLE, and CREATE on the database")
            }
            _ => {}
        }
    }
    Ok(())
}

/// Roles belong to the cluster and locks to a database, so two processes can race to make one.
fn made_meanwhile(error: &sqlx::Error) -> bool {
    let code = error.as_database_error().and_then(|error| error.code());
    matches!(code.as_deref(), Some("23505" | "42710" | "42P06"))
}
