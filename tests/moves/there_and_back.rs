use banyan_testkit::{Server, Traffic};
use futures_util::future::join_all;
use serde_json::json;

use super::{assert_no_replication, assert_unharmed, cluster, is_home, shop_and_other, succeeds};
use crate::BANYAN;
use crate::boundaries::modest_login;

#[tokio::test]
async fn every_module_moves_there_and_back_under_two_replicas() {
    let (shop, other) = shop_and_other().await;
    let (main, replica, skus) = (shop.database(), shop.replica().started().await, shop.shelve_many(10).await);
    let traffic = [Traffic::start(&shop, &skus, 1), Traffic::start(&replica, &skus, 1)];
    let modules = main.sql("SELECT schemaname FROM pg_tables WHERE tablename = '_residence'").await;
    assert!(modules.len() >= 4, "{modules:?}");

    for (to, old, new) in [("other", main, &other), ("main", &other, main)] {
        join_all(traffic.iter().map(|traffic| traffic.flows(5))).await;
        let commands: Vec<_> = modules.iter().map(|module| format!("data move {module} --to {to}")).collect();
        for together in commands.chunks(2) {
            join_all(together.iter().map(|command| succeeds(&shop, command))).await;
        }
        for module in &modules {
            assert!(is_home(new, module).await && !is_home(old, module).await, "{module}");
            let write = old.try_sql(&format!("UPDATE {module}.event_head SET position = 0")).await;
            assert!(write.unwrap_err().to_string().contains(&format!("has moved to the database {to}")));
            let read = old.try_sql(&format!("SET ROLE banyan_{module}; SELECT FROM {module}.event_head")).await;
            assert!(read.unwrap_err().to_string().contains("permission denied"));
        }
        tokio::join!(assert_no_replication(old), assert_no_replication(new));
    }

    // Both old copies are still there, until they are dropped by name.
    let copies = "SELECT schemaname FROM pg_tables WHERE tablename = 'event_log' AND schemaname ~ '^orders' ORDER BY 1";
    assert_eq!(main.sql(copies).await, ["orders", "orders_old_1"]);
    assert_eq!(other.sql(copies).await, ["orders"]);
    succeeds(&shop, "data drop-old orders --from main").await;
    succeeds(&shop, "data drop-old orders --from other").await;
    assert_eq!(main.sql(copies).await, ["orders"]);
    assert_eq!(other.sql(copies).await, [""; 0]);

    other.cluster().crash().unwrap();
    let [first, second] = traffic;
    let second = second.stop().await;
    assert_eq!(second.failures, [""; 0]);
    assert_unharmed(&shop, first).await;
    shop.balance(&second.promised).await;
}

#[tokio::test]
async fn a_module_that_has_moved_needs_no_main_database() {
    let (mut shop, _other) = shop_and_other().await;
    shop.shelve("A", 100, 1).await;
    succeeds(&shop, "data move catalog --to other").await;
    shop.kill();
    shop.database().cluster().crash().unwrap();

    for config in [json!({}), json!({"databases": {"main": null}})] {
        let catalog = shop.service("catalog").with(config).started().await;
        let mut product = catalog.get("/v1/catalog/products/A").await.expect(200);
        product = json!({"title": "Renamed", "prices": product["prices"]});
        assert_eq!(catalog.put("/v1/catalog/products/A", product).await.ok()["title"], "Renamed");
    }
}

#[tokio::test]
async fn a_move_is_rehearsed_within_the_private_postgres() {
    let mut shop = Server::new(BANYAN, None).with(json!({"databases": {"spare": "private"}})).started().await;
    let traffic = Traffic::start(&shop, &shop.shelve_many(5).await, 1);
    assert!(succeeds(&shop, "data move warehouse --to spare").await.contains("checksums"));
    assert_unharmed(&shop, traffic).await;

    succeeds(&shop, "data drop-old warehouse --from main").await;
    shop.stop().await;
    assert!(succeeds(&shop, "migrate").await.contains("warehouse is up to date in spare"));
}

#[tokio::test]
async fn a_server_with_a_modest_login_follows_a_superusers_move() {
    let (main, other) = tokio::join!(cluster(), cluster());
    let urls = json!({"main": modest_login(&main, "shop").await, "other": modest_login(&other, "shop").await});
    let shop = Server::new(BANYAN, None).with(json!({"databases": urls})).started().await;
    let traffic = Traffic::start(&shop, &shop.shelve_many(5).await, 1);
    let operator = shop.replica().with(json!({"databases": {"main": main.url, "other": other.url}}));
    succeeds(&operator, "data move orders --to other").await;
    assert_unharmed(&shop, traffic).await;
}
