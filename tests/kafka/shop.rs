use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use banyan_testkit::{Database, Kafka, Server, Traffic, eventually, id_of, product_path, stock_path};
use serde_json::{Value, json};

use crate::server;

const UPDATES: &str = "shop.integrations.updates";

async fn is_relayed(shop: &Server, module: &str) -> i64 {
    let mut position = None;
    eventually(&format!("{module} is relayed"), async || {
        let readers = shop.get(&format!("/v1/{module}/events/readers")).await.json()["items"].take();
        let relay = readers.as_array().into_iter().flatten().find(|it| it["name"] == "relay" && it["lag"] == 0);
        position = relay.and_then(|relay| relay["position"].as_i64());
        position.is_some()
    })
    .await;
    position.unwrap()
}

fn counts(numbers: impl Iterator<Item = i64>) -> impl Iterator<Item = (String, String)> {
    numbers
        .map(|n| (format!("N{}", n % 12), json!({"sku": format!("N{}", n % 12), "stock": {"on_hand": n}}).to_string()))
}

#[tokio::test]
async fn outsiders_read_cloud_events_and_push_updates_over_sasl_and_tls() {
    let (kafka, shop) = tokio::join!(Kafka::started(), server());
    let (address, certificate) = kafka.secure();
    let events = json!({
        "kafka": address, "topic_prefix": "shop.", "tls": {"enabled": true, "ca_file": certificate},
        "sasl": {"mechanism": "SCRAM-SHA-512", "username": "banyan", "password": "not-the-password"},
    });
    let mut shop = shop.with(json!({"events": events})).started().await;

    // Orders are taken without the broker, and the log says why it is out of reach.
    shop.shelve("MUG", 500, 10).await;
    let order = shop.order(&[("MUG", 1)], "tok_ok").await.expect(201);
    eventually("the refusal is logged", async || shop.log().contains("SASL authentication error")).await;
    assert!(!shop.log().contains("not-the-password"));
    shop.configure(json!({"events": {"sasl": {"password": "banyan"}}}));

    let head = is_relayed(&shop, "orders").await;
    let records = kafka.records("shop.orders").await;
    assert_eq!(records.len(), usize::try_from(head).unwrap());
    assert!(records.iter().all(|it| it.key.as_deref() == Some(id_of(&order)) && it.partition == records[0].partition));
    let headers = records[0].headers();
    for (name, due) in [
        ("ce_specversion", "1.0"),
        ("ce_source", "/banyan/orders"),
        ("ce_type", "banyan.orders.order.placed"),
        ("ce_subject", id_of(&order)),
        ("ce_position", "1"),
        ("content-type", "application/json"),
    ] {
        assert_eq!(headers[name], due);
    }
    assert!(headers["ce_id"].parse::<uuid::Uuid>().is_ok());
    assert!(chrono::DateTime::parse_from_rfc3339(headers["ce_time"]).is_ok());
    let data: Value = serde_json::from_str(records[0].payload.as_deref().unwrap()).unwrap();
    assert_eq!(data["state"]["id"], order["id"]);

    // Bad records are set aside with their reasons, and those behind them are applied.
    let price = json!({"amount": 900, "currency": "GBP"});
    let updates = [
        "{not json".to_owned(),
        json!({"sku": "CUP", "product": {"titel": "Cup"}}).to_string(),
        json!({"sku": "CUP", "product": {"prices": [price]}, "stock": {"on_hand": 1}}).to_string(),
        json!({"sku": "MUG", "stock": {"on_hand": 0}}).to_string(),
        json!({"sku": "CUP", "product": {"title": "Cup", "prices": [price]}, "stock": {"on_hand": 7}}).to_string(),
    ];
    kafka.write(UPDATES, updates.clone().map(|update| ("one".to_owned(), update))).await;
    let mut refused = Vec::new();
    eventually("bad records are reported", async || {
        refused = kafka.records(&format!("{UPDATES}.refused")).await;
        refused.len() >= 4
    })
    .await;
    for ((record, sent), due) in refused.iter().zip(&updates).zip(["not JSON", "product.titel", "product:", "stock:"]) {
        assert_eq!(record.payload.as_ref(), Some(sent));
        assert!(record.headers()["reason"].starts_with(due), "{record:?}");
    }
    assert_eq!(shop.get(&product_path("CUP")).await.expect(200)["prices"], json!([price]));
    assert_eq!(shop.on_hand_and_reserved("CUP").await, (7, 0));

    // A second replica takes some partitions, and they come back when it is killed.
    let mut replica = shop.replica().started().await;
    let mut sent = 0;
    eventually("the replica takes a share", async || {
        kafka.write(UPDATES, counts(sent..sent + 12)).await;
        sent += 12;
        replica.get("/metrics").await.text.contains("banyan_inbound_records_total")
    })
    .await;
    kafka.write(UPDATES, counts(sent..sent + 600)).await;
    replica.kill();
    kafka.write(UPDATES, counts(sent + 600..sent + 612)).await;
    for n in sent + 600..sent + 612 {
        let path = stock_path(&format!("N{}", n % 12));
        eventually("the last count stands", async || shop.get(&path).await.json()["on_hand"] == n).await;
    }
}

#[tokio::test]
async fn the_books_balance_with_every_module_apart_after_the_broker_and_a_process_are_killed() {
    const MODULES: [&str; 6] = ["catalog", "warehouse", "payments", "orders", "storefront", "integrations"];
    let (mut kafka, gateway) = tokio::join!(Kafka::started(), server());
    let mut gateway = gateway.with(json!({"postgres": {"pool_size": 3}}));
    let mut databases = HashMap::new();
    for module in MODULES {
        let database = Arc::new(Database::new().await);
        gateway.configure(json!({"databases": {module: database.url}}));
        databases.insert(module, database);
    }
    gateway.start().await;
    let skus = gateway.shelve_many(20).await;
    for module in MODULES {
        let moved = gateway.run(&["data", "move", module, "--to", module]).await;
        assert!(moved.status.success(), "{moved:?}");
    }
    gateway.configure(json!({"events": {"kafka": kafka.address()}}));
    let mut services = HashMap::new();
    for module in MODULES {
        services.insert(module, gateway.service(module).started().await);
    }
    for (module, service) in &services {
        gateway.configure(json!({"modules": {*module: {"mode": "remote", "url": service.url()}}}));
    }
    for module in MODULES {
        let route = async || gateway.get(&format!("/v1/{module}")).await.header("banyan-route") == "remote";
        eventually("the module is extracted", route).await;
    }

    // Orders learn of a parcel only by an event.
    let ships = async || {
        let order = gateway.order(&[(&skus[0], 1)], "tok_ok").await.expect(201);
        gateway.dispatch(&order, "ship").await.ok();
        gateway.order_becomes(&order, "shipped").await;
    };
    let traffic = Traffic::start(&gateway, &skus, 4);
    eventually("orders reads from Kafka", async || {
        ships().await;
        let metrics = services["orders"].get("/metrics").await.text;
        metrics.lines().any(|it| it.contains(r#"source="warehouse",from="kafka""#) && !it.ends_with(" 0"))
    })
    .await;
    kafka.kill();
    traffic.flows(30).await;
    ships().await;
    kafka.start().await;
    is_relayed(&gateway, "catalog").await;
    traffic.flows(30).await;
    let warehouse = services.get_mut("warehouse").unwrap();
    warehouse.kill();
    warehouse.start().await;
    traffic.flows(30).await;
    ships().await;

    let outcome = traffic.stop().await;
    assert_eq!(outcome.failures, [""; 0]);
    assert!(gateway.balance(&outcome.promised).await["shipped"] >= 3);
    let audit = gateway.run(&["audit"]).await;
    assert_eq!(audit.status.code(), Some(0), "{audit:?}");
    for module in ["catalog", "warehouse", "payments", "orders"] {
        let head = is_relayed(&gateway, module).await;
        assert_eq!(head, databases[module].number(&format!("SELECT position FROM {module}.event_head")).await);
        let records = kafka.records(&format!("banyan.{module}")).await;
        let positions: BTreeSet<i64> = records.iter().map(|it| it.headers()["ce_position"].parse().unwrap()).collect();
        assert!(positions.into_iter().eq(1..=head), "the topic of {module} lacks an event");
    }
}
