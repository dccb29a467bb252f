//! The configuration file, changed under a running process.

use std::fs;
use std::os::unix::fs::symlink;

use axum::Router;
use banyan_testkit::{Database, Server, Stub, eventually};
use serde_json::json;

use super::{route, status, status_of};
use crate::shop;

async fn routed(shop: &Server, path: &str) -> String {
    shop.get(path).await.header("banyan-route").to_owned()
}

async fn payments_becomes(shop: &Server, place: &str) {
    eventually(&format!("payments is {place}"), async || routed(shop, "/v1/payments").await == place).await;
}

async fn metric(shop: &Server, line: &str) -> bool {
    shop.get("/metrics").await.text.lines().any(|each| each == line)
}

#[tokio::test]
async fn a_change_applies_however_it_is_made_and_a_bad_one_changes_nothing() {
    let (shop, service) = (shop().await, Stub::serving(Router::new()).await);
    let url = &service.url;
    let (folder, file) = (shop.folder(), shop.folder().join("banyan.toml"));
    let home = fs::read_to_string(&file).unwrap();
    let away = format!("{home}\n[modules.payments]\nmode = \"remote\"\nurl = \"{url}\"\n");
    fs::write(&file, &away).unwrap();
    payments_becomes(&shop, "remote").await;

    // Each of these would also bring payments home, if any part of it were applied.
    let with = |rest: &str| Some(format!("{home}\n{rest}"));
    for (text, reason) in [
        (with("[modules.broken\n"), "banyan.toml"),
        (Some(String::new()), "is empty"),
        (None, "is gone"),
        (with("[modules.orders]\nmode = \"canary\"\n"), "modules.orders.percent"),
        (with(&format!("[modules.orders]\nmode = \"remote\"\nurl = \"{url}\"\nroutes = [\"GET /x\"]\n")), "`GET /x`"),
        (with("[catalog]\nno_such_key = 1\n"), "[catalog]"),
    ] {
        text.map_or_else(|| fs::remove_file(&file), |text| fs::write(&file, text)).unwrap();
        let refused = async || status(&shop).await["config"]["refused"].as_str().is_some_and(|it| it.contains(reason));
        eventually(reason, refused).await;
        assert_eq!(routed(&shop, "/v1/payments").await, "remote", "{reason}");
    }
    assert!(metric(&shop, "banyan_config_reload_failed 1").await && shop.log().contains("is gone"));
    assert!(String::from_utf8(shop.run(&["status"]).await.stdout).unwrap().contains("was refused"));

    // As Kubernetes does it: the file is a link through a link, and only the second changes.
    fs::remove_file(&file).unwrap();
    symlink("..data/banyan.toml", &file).unwrap();
    for (place, text) in [("local", &home), ("remote", &away)] {
        fs::create_dir(folder.join(place)).unwrap();
        fs::write(folder.join(place).join("banyan.toml"), text).unwrap();
        symlink(place, folder.join("..next")).unwrap();
        fs::rename(folder.join("..next"), folder.join("..data")).unwrap();
        payments_becomes(&shop, place).await;
    }
    assert!(metric(&shop, "banyan_config_reload_failed 0").await);

    let before = status(&shop).await["config"]["applied_at"].take();
    shop.signal("HUP");
    eventually("it is read again", async || status(&shop).await["config"]["applied_at"] != before).await;
}

#[tokio::test]
async fn a_service_reloads_its_limits_and_says_what_needs_a_restart() {
    let shop = shop().await;
    let mut service = shop.service("catalog").started().await;
    let databases = json!({"main": null, "further": shop.database().url});
    let modules = json!({"catalog": {"mode": "remote", "url": shop.url(), "pool_size": 2}});
    service
        .configure(json!({"limits": {"requests_per_second": 1}, "server": {"drain_seconds": 1}, "databases": databases, "modules": modules}));
    eventually("it limits", async || service.get("/v1/catalog/products").anonymous().await.status == 429).await;
    let config = status(&service).await["config"].take();
    assert_eq!(config["needs_restart"], json!(["databases.main", "modules.catalog.pool_size", "server.drain_seconds"]));
    assert_eq!(routed(&service, "/v1/catalog/products").await, "local");
    service.get("/v1/system/status").anonymous().await.expect(429);
    shop.get("/v1/system/status").anonymous().await.expect(401);

    let elsewhere = Database::new().await;
    service.configure(json!({"databases": {"further": elsewhere.url}}));
    let is_listed = async || status(&service).await["config"]["needs_restart"][0] == "databases.further";
    eventually("a name that was added live keeps its URL", is_listed).await;
}

#[tokio::test]
async fn one_route_goes_ahead_of_its_module() {
    let (mut shop, service) = (shop().await, Stub::serving(Router::new()).await);
    route(
        &mut shop,
        "catalog",
        json!({"mode": "remote", "url": service.url, "routes": ["GET /v1/catalog/products/{sku}"]}),
    )
    .await;
    shop.shelve("A/1", 255, 5).await;
    assert_eq!(routed(&shop, "/v1/catalog/products/A%2F1").await, "remote");
    assert_eq!(routed(&shop, "/v1/catalog/products").await, "local");
    assert_eq!(shop.order(&[("A/1", 1)], "tok_ok").await.expect(201)["status"], "confirmed");
}

#[tokio::test]
async fn a_candidate_that_is_not_ready_to_take_over_is_not_called_safe() {
    let mut shop = shop().await;
    let mut service = shop.service("orders");
    service.args.push("--no-workers".to_owned());
    service.start().await;
    for (module, obstacle) in [("orders", "runs no workers"), ("payments", "leads back to this process")] {
        route(&mut shop, module, json!({"mode": "shadow", "url": service.url()})).await;
        let next = status_of(&shop, module).await["next"].take();
        assert!(next["safe"] == false && next["obstacles"].to_string().contains(obstacle), "{next}");
    }
}
