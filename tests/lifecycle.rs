//! Starting, being configured, and stopping.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use banyan_testkit::{Server, eventually, free_port};
use serde_json::json;

use crate::{BANYAN, server, shop};

/// Given nothing but a port.
fn unconfigured() -> Server {
    Server::new(BANYAN, None).with(json!({"auth": null}))
}

/// Expects the command to refuse to start, with all those words, and returns what it said.
async fn refuses(server: &Server, args: &[&str], words: &[&str]) -> String {
    let run = tokio::time::timeout(std::time::Duration::from_secs(60), server.run(args));
    let output = run.await.unwrap_or_else(|_| panic!("it started, in spite of {words:?}"));
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(2) && words.iter().all(|word| said.contains(word)), "{words:?}: {said}");
    said
}

async fn demo(server: &Server) {
    let output = server.run(&["demo"]).await;
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && said.contains("stock_released -> rejected"), "{output:?}");
}

#[tokio::test]
async fn a_first_run_makes_its_own_key_and_database_and_keeps_them() {
    let mut shop = unconfigured();
    demo(&shop).await;
    shop.start().await;
    demo(&shop).await;
    let file = shop.folder().join(".banyan/admin_key");
    let key = fs::read_to_string(&file).unwrap().trim().to_owned();
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    let banner = shop.log();
    assert!(banner.contains(shop.url()) && banner.contains(".banyan/admin_key") && !banner.contains(&key), "{banner}");

    let orders = async |server: &Server| server.get("/v1/orders").token(&key).await.expect(200)["items"].take();
    let before = orders(&shop).await;
    assert_eq!(before.as_array().unwrap().len(), 4);
    assert!(shop.stop().await.success());
    shop.start().await;
    shop.kill();
    shop.start().await;
    assert_eq!(orders(&shop).await, before);

    let service = shop.service("orders").with(json!({"server": {"state_dir": shop.folder().join(".banyan")}}));
    assert_eq!(orders(&service.started().await).await, before);
}

#[tokio::test]
async fn a_service_invents_neither_a_secret_nor_a_database() {
    for (service, key) in [(unconfigured(), "auth.admin_key"), (Server::new(BANYAN, None), "databases.main")] {
        refuses(&service, &["serve", "--only", "payments", "--peer", service.url()], &[key, "run where"]).await;
        assert!(!service.folder().join(".banyan").exists());
    }
}

#[tokio::test]
async fn a_bad_configuration_stops_the_start_and_names_the_key() {
    let good = server().await;
    for (patch, words) in [
        (json!({"server": {"lisen": "x"}}), ["lisen", "listen"]),
        (json!({"modules": {"paymnets": {"mode": "local"}}}), ["modules.paymnets", "payments"]),
        (json!({"modules": {"payments": {"mode": "remote"}}}), ["modules.payments", "url"]),
        (json!({"postgres": {"pool_size": 0}}), ["pool_size", "at least 1"]),
        (json!({"orders": {"stock_secs": 1}}), ["stock_secs", "stock_seconds"]),
        (json!({"orders": {"action_seconds": 0}}), ["action_seconds", "nonzero"]),
        (json!({"catalog": {"mode": "remote"}}), ["[catalog]", "[modules.catalog]"]),
        (json!({"auth": {"admin_key": ""}}), ["auth.admin_key", "openssl rand"]),
        (json!({"databases": {"main": "not a url, hunter2"}}), ["databases.main", "postgres://"]),
    ] {
        assert!(!refuses(&good.replica().with(patch), &["serve"], &words).await.contains("hunter2"));
    }
    refuses(&good, &["serve", "--config", "absent.toml"], &["absent.toml"]).await;
    fs::write(good.folder().join("banyan.toml"), "[auth]\nadmin_key = hunter2").unwrap();
    assert!(!refuses(&good, &["serve"], &["banyan.toml", "line 2"]).await.contains("hunter2"));
}

#[tokio::test]
async fn a_flag_beats_the_environment_which_beats_the_file() {
    let mut shop = server().await;
    let elsewhere = format!("127.0.0.1:{}", free_port());
    shop.args = vec!["--listen".to_owned(), shop.url().replace("http://", "")];
    shop.configure(json!({"server": {"listen": elsewhere}}));
    let env = [("BANYAN__SERVER__LISTEN", elsewhere.as_str()), ("BANYAN__AUTH__ADMIN_KEY", "from-the-environment")];
    shop.env = env.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    shop.start().await;
    shop.get("/v1/orders").await.expect(401);
    shop.get("/v1/orders").token("from-the-environment").await.expect(200);
}

#[tokio::test]
async fn a_server_that_others_could_reach_refuses_the_defaults_that_are_for_trying_it_out() {
    for (shop, key) in [(Server::new(BANYAN, None), "databases.main"), (server().await, "payments.gateway")] {
        refuses(&shop, &["serve", "--listen", "0.0.0.0:0"], &[key, "other machines"]).await;
    }
}

#[tokio::test]
async fn sigterm_answers_the_request_in_flight_and_the_next_start_finishes_its_order() {
    let mut shop = shop().await;
    shop.shelve("A", 255, 5).await;
    let in_flight = tokio::spawn(shop.order(&[("A", 1)], "tok_slow").into_future());
    eventually("the charge begins", async || !shop.all("/v1/payments").await.is_empty()).await;
    assert!(shop.stop().await.success());
    let order = in_flight.await.unwrap().expect(201);
    shop.start().await;
    shop.order_becomes(&order, "confirmed").await;
    shop.balance(&[]).await;
}
