//! `banyan doctor`

use banyan_testkit::{Database, Server};
use serde_json::json;

use crate::{BANYAN, server};

async fn doctor(shop: &Server, args: &[&str]) -> (Option<i32>, String) {
    let output = shop.run(&[&["doctor"], args].concat()).await;
    (output.status.code(), String::from_utf8(output.stdout).unwrap())
}

#[tokio::test]
async fn it_draws_what_fails_together_and_adds_up_the_pools() {
    let billing = Database::new().await;
    let routing = json!({"payments": {"mode": "remote", "url": "http://127.0.0.1:1"}});
    let shop = server().await.with(json!({"databases": {"billing": billing.url}, "modules": routing}));
    let (code, report) = doctor(&shop, &[]).await;
    assert_eq!(code, Some(0), "{report}");
    for line in [
        "http://127.0.0.1:1: payments\n",
        ": catalog, warehouse, orders",
        "billing: no module",
        "main: catalog, warehouse, payments",
    ] {
        assert!(report.contains(line), "{line} is not in\n{report}");
    }
    assert_eq!(report.matches(" connections\n").count(), 1, "both databases are on one server");
    assert_eq!(shop.database().number("SELECT count(*) FROM pg_namespace WHERE nspname = 'orders'").await, 0);

    let (code, report) = doctor(&shop, &["--replicas", "1000"]).await;
    assert!(code == Some(1) && report.contains("has too few connections"), "{report}");
}

#[tokio::test]
async fn it_names_a_bad_key_and_a_database_that_is_down_and_makes_no_state() {
    let mut shop = Server::new(BANYAN, None);
    assert_eq!(doctor(&shop, &[]).await.0, Some(0));
    assert!(!shop.folder().join(".banyan").exists());

    let nowhere = format!("postgres://shop@127.0.0.1:{}/shop", banyan_testkit::free_port());
    for (patch, expected) in [
        (json!({"databases": {"main": nowhere}}), "databases.main"),
        (json!({"limits": {"requests_per_minute": 1}}), "requests_per_minute"),
    ] {
        shop.configure(patch);
        let (code, report) = doctor(&shop, &[]).await;
        assert!(code == Some(1) && report.contains(expected), "{report}");
    }
}
