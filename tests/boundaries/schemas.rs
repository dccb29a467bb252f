//! What Postgres enforces.

use std::sync::Arc;
use std::time::Duration;

use banyan_platform::db::{Databases, Db, PoolLimits};
use banyan_testkit::{Database, Server, product_path};
use futures_util::future::join_all;
use serde_json::json;
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::{AssertSqlSafe, SqlSafeStr};
use url::Url;

use crate::{BANYAN, server};

const MODULES: &str = "SELECT schemaname FROM pg_tables WHERE tablename = 'event_log' ORDER BY 1";

/// Makes a login with only the rights that Banyan asks for, and gives the database's URL for it.
pub(crate) async fn modest_login(database: &Database, name: &str) -> String {
    let mut url = Url::parse(&database.url).unwrap();
    let grant = format!("GRANT CREATE ON DATABASE {} TO {name}", &url.path()[1..]);
    database.sql(&format!("CREATE ROLE {name} LOGIN CREATEROLE PASSWORD 'secret'; {grant}")).await;
    url.set_username(name).and(url.set_password(Some("secret"))).unwrap();
    url.into()
}

fn db(module: &str, url: &str, role_prefix: &str) -> Db {
    let by_name = [("main".to_owned(), url.parse().unwrap())].into();
    let limits = PoolLimits { connections: 1, statement_timeout: Duration::from_secs(30) };
    Db::new(module.to_owned().leak(), &Databases::new(by_name, role_prefix), limits)
}

async fn assert_refused(db: &Db, sql: &str) {
    let error = sqlx::raw_sql(AssertSqlSafe(sql)).execute(db).await.expect_err(sql);
    assert_eq!(error.as_database_error().unwrap().code().unwrap(), "42501", "{sql}: {error}");
}

#[tokio::test]
async fn processes_start_at_once_under_a_modest_login_and_no_module_reaches_another() {
    // A cluster of its own, so that the roles too are new.
    let database = Arc::new(Database::in_own_cluster().await);
    let url = modest_login(&database, "shop").await;
    let first = Server::new(BANYAN, Some(Arc::clone(&database))).with(json!({"databases": {"main": url}}));
    let servers = join_all([first.replica(), first.replica(), first].map(Server::started)).await;
    servers[0].shelve("A", 100, 1).await;
    assert_eq!(servers[1].order(&[("A", 1)], "tok_ok").await.expect(201)["status"], "confirmed");
    drop(servers);

    let modules = database.sql(MODULES).await;
    assert!(modules.len() >= 4, "{modules:?}");
    for module in &modules {
        let db = db(module, &url, "banyan_");
        sqlx::raw_sql("SELECT FROM event_log").execute(&db).await.unwrap();
        for other in modules.iter().filter(|other| *other != module) {
            for reset in ["", "RESET ROLE;", "RESET ALL;"] {
                assert_refused(&db, &format!("{reset} SELECT FROM {other}.event_log")).await;
            }
            assert_refused(&db, &format!("CREATE TABLE {other}.stray ()")).await;
        }
    }

    for sql in [
        "CREATE VIEW stray AS SELECT * FROM catalog.event_log",
        "RESET ROLE; CREATE TABLE stray (position bigint REFERENCES catalog.event_log)",
    ] {
        let migration = Migration::new(9999, "stray".into(), MigrationType::Simple, sql.into_sql_str(), false);
        let error = db("orders", &url, "banyan_").migrate(&Migrator::with_migrations(vec![migration])).await;
        assert!(format!("{:#}", error.unwrap_err()).contains("permission denied for schema catalog"));
    }

    let spanning = "SELECT own.oid::regclass::text FROM (
                        SELECT conrelid, confrelid FROM pg_constraint WHERE contype = 'f'
                        UNION SELECT ev_class, refobjid FROM pg_rewrite JOIN pg_depend ON objid = pg_rewrite.oid
                        WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass
                    ) AS link (own, other)
                    JOIN pg_class AS own ON own.oid = link.own JOIN pg_class AS other ON other.oid = link.other
                    WHERE own.relnamespace <> other.relnamespace
                      AND other.relnamespace::regnamespace::text NOT IN ('pg_catalog', 'information_schema')
                    ORDER BY 1";
    assert_eq!(database.sql(spanning).await, [""; 0]);
    database.sql("CREATE TABLE orders.a (position bigint REFERENCES catalog.event_log)").await;
    database.sql("CREATE VIEW orders.b AS SELECT * FROM catalog.event_log").await;
    assert_eq!(database.sql(spanning).await, ["orders.a", "orders.b"]);
}

#[tokio::test]
async fn two_installations_share_a_cluster_by_role_prefix() {
    let first = Database::in_own_cluster().await;
    first.sql("CREATE DATABASE second").await;
    let mut second = Url::parse(&modest_login(&first, "two").await).unwrap();
    let intruder = second.to_string();
    second.set_path("second");
    first.sql("GRANT CREATE ON DATABASE second TO two").await;
    let (one, none) = (modest_login(&first, "one").await, Migrator::with_migrations(Vec::new()));
    db("catalog", &one, "one_").migrate(&none).await.unwrap();
    db("catalog", second.as_str(), "two_").migrate(&none).await.unwrap();

    let misdirected = db("catalog", &intruder, "two_");
    assert_refused(&misdirected, "SELECT FROM catalog.event_log").await;
    assert!(misdirected.migrate(&none).await.unwrap_err().to_string().contains("postgres.role_prefix"));
}

#[tokio::test]
async fn a_module_that_is_stuck_uses_up_only_its_own_pool_and_time() {
    let limits = json!({"pool_size": 1, "statement_timeout_seconds": 1});
    let config = json!({"postgres": {"statement_timeout_seconds": 600}, "modules": {"warehouse": limits}});
    let shop = server().await.with(config).started().await;
    shop.shelve("A", 100, 1).await;
    let mut holder = shop.database().connect().await;
    sqlx::raw_sql("BEGIN; LOCK warehouse.stock").execute(&mut holder).await.unwrap();

    let stuck = join_all((0..3).map(|_| shop.get("/v1/warehouse/stock/A").into_future()));
    let (stuck, product) = tokio::join!(stuck, shop.get(&product_path("A")).into_future());
    product.expect(200);
    assert!(stuck.iter().all(|reply| reply.status == 503), "{stuck:?}");
    let pooled = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
                  AND application_name = 'banyan_warehouse' AND query NOT LIKE 'LISTEN%'";
    assert!(shop.database().number(pooled).await <= 1);
}
