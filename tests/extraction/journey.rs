//! Every module goes the whole way out and back, under traffic through two replicas.

use banyan_testkit::{Server, Stub, Traffic, eventually};
use serde_json::json;

use super::{route, status, status_of};
use crate::shop;

async fn connections(shop: &Server, module: &str) -> i64 {
    let of_module = format!("datname = current_database() AND application_name = 'banyan_{module}'");
    shop.database().number(&format!("SELECT count(*) FROM pg_stat_activity WHERE {of_module}")).await
}

#[tokio::test(flavor = "multi_thread")]
async fn every_module_leaves_and_comes_home_and_no_buyer_notices() {
    let first = shop().await;
    let mut shops = [first.replica().started().await, first];
    let skus = shops[0].shelve_many(10).await;
    let traffic = shops.each_ref().map(|shop| Traffic::start(shop, &skus, 2));
    let flows = async || _ = tokio::join!(traffic[0].flows(5), traffic[1].flows(5));

    for module in status(&shops[0]).await["modules"].as_array().unwrap() {
        let module = module["name"].as_str().unwrap();
        let mut service = shops[0].service(module).started().await;
        for mode in ["shadow", "canary", "remote", "local"] {
            let settings = json!({"mode": mode, "url": service.url(), "percent": 50, "max_latency_ms": 60_000});
            // The replicas never change at the same instant, and need not.
            let [one, other] = &mut shops;
            tokio::join!(route(one, module, settings.clone()), route(other, module, settings));
            flows().await;
            for shop in &shops {
                let now = status_of(shop, module).await;
                let host = if mode == "remote" { &service } else { shop };
                assert_eq!((&now["mode"], &now["process"]["pid"]), (&json!(mode), &json!(host.pid())), "{now}");
                if mode == "canary" {
                    assert_eq!(
                        (&now["canary"]["failed"], &now["candidate"]["process"]["pid"]),
                        (&json!(0), &json!(service.pid()))
                    );
                }
            }
        }
        service.stop().await;
    }

    let mut promised = Vec::new();
    for buyers in traffic {
        let outcome = buyers.stop().await;
        assert_eq!(outcome.failures, [""; 0]);
        promised.extend(outcome.promised);
    }
    shops[0].balance(&promised).await;
    for module in status(&shops[0]).await["modules"].as_array().unwrap() {
        let caught_up = async || {
            let now = status_of(&shops[0], module["name"].as_str().unwrap()).await;
            now["subscriptions"].as_array().unwrap().iter().all(|it| it["lag"] == 0 && it["parked"] == 0)
        };
        eventually("its subscribers have had every event", caught_up).await;
    }
}

#[tokio::test]
async fn a_service_that_is_stopped_finishes_the_checkouts_that_buyers_wait_for() {
    let shop = shop().await;
    let mut service = shop.service("orders").with(json!({"server": {"drain_seconds": 120}})).started().await;
    shop.shelve("A", 255, 5).await;
    let order = tokio::spawn(service.order(&[("A", 1)], "tok_slow").into_future());
    eventually("it is placed", async || !shop.all("/v1/orders").await.is_empty()).await;
    service.stop().await;
    assert_eq!(order.await.unwrap().expect(201)["status"], "confirmed");
}

#[tokio::test]
async fn a_module_that_has_left_holds_no_connection_and_goes_on_from_its_cursor_at_home() {
    let mut shop = shop().await;
    shop.shelve("A", 255, 5).await;
    let order = shop.order(&[("A", 1)], "tok_ok").await.expect(201);
    let modules = status(&shop).await["modules"].take();
    let modules: Vec<_> = modules.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect();

    // No service is there, so any connection that is left is the monolith's.
    let nowhere = Stub::serving(axum::Router::new()).await;
    let leaving: Vec<_> = modules.into_iter().filter(|module| *module != "warehouse").collect();
    for module in &leaving {
        assert!(connections(&shop, module).await > 0, "{module}");
        shop.configure(json!({"modules": {*module: {"mode": "remote", "url": nowhere.url}}}));
    }
    for module in &leaving {
        eventually(&format!("{module} has closed its pool"), async || connections(&shop, module).await == 0).await;
    }
    shop.dispatch(&order, "ship").await.expect(200);

    shop.configure(json!({"modules": null}));
    shop.order_becomes(&order, "shipped").await;
}
