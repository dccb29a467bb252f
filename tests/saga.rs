//! Each step of a checkout or a return, and each undo, is failed, repeated and delayed in turn.

use std::sync::Arc;

use banyan_testkit::{Database, Fault, Interposer, Server, Traffic, eventually, id_of};
use serde_json::{Value, json};

use crate::returns::{ask_back, settle, units};
use crate::{BANYAN, server, shop};

const STEPS: [&str; 3] = ["warehouse/reserve", "payments/charge", "warehouse/request_shipment"];
const UNDOS: [&str; 2] = ["warehouse/release", "payments/refund"];
const AFTER_SHIPPING: [&str; 3] = ["payments/capture", "warehouse/restock", "payments/refund_part"];

/// A shop that reaches its warehouse and payments over a network that the test controls.
struct Rig {
    shop: Server,
    network: Interposer,
    _service: Server,
}

impl Rig {
    async fn with_deadlines(seconds: u32) -> Self {
        Self::around(server().await, seconds).await
    }

    async fn around(shop: Server, seconds: u32) -> Self {
        let service = shop.service("warehouse,payments").started().await;
        let network = Interposer::before(service.url()).await;
        let remote = json!({"mode": "remote", "url": network.url()});
        let shop = shop.with(json!({
            "modules": {"warehouse": remote, "payments": remote},
            "orders": {"stock_seconds": seconds, "payment_seconds": seconds, "shipment_seconds": seconds},
        }));
        let shop = shop.started().await;
        shop.shelve("A", 255, 100).await;
        Self { shop, network, _service: service }
    }

    async fn place(&self) -> Value {
        self.shop.order(&[("A", 2)], "tok_ok").without("prefer").await.expect(201)
    }

    /// An order that is paid for, and whose shipment request has run out of time.
    async fn stuck_order(&self, fault: Fault) -> Value {
        self.network.spoil("warehouse/request_shipment", fault);
        let order = self.place().await;
        eventually("it waits for staff", async || self.shop.history(&order).await.ends_with("stuck")).await;
        self.network.heal();
        order
    }
}

async fn every_operation_survives(fault: Fault) {
    let rig = Rig::with_deadlines(60).await;
    for operation in STEPS.into_iter().chain(UNDOS) {
        rig.network.spoil_once(operation, fault);
        let order = rig.shop.order_becomes(&rig.place().await, "confirmed").await;
        rig.shop.balance(&[]).await;
        assert_eq!(rig.shop.cancel(&order).await.expect(200)["status"], "cancelled");
        rig.shop.balance(&[]).await;
        assert!(rig.network.has_struck(), "{operation} was never called");
    }
}

#[tokio::test]
async fn a_lost_request_is_sent_again() {
    every_operation_survives(Fault::DropRequest).await;
}

#[tokio::test]
async fn work_whose_reply_is_lost_is_not_done_twice() {
    every_operation_survives(Fault::DropReply).await;
}

#[tokio::test]
async fn a_request_that_arrives_twice_counts_once() {
    every_operation_survives(Fault::Repeat).await;
}

#[tokio::test]
async fn a_capture_and_each_step_of_a_return_happen_once_whatever_the_network_does() {
    let rig = Rig::around(server().await.with(json!({"payments": {"capture": "shipment"}})), 60).await;
    let shop = &rig.shop;
    let mut on_hand = 100;
    for fault in [Fault::DropRequest, Fault::DropReply, Fault::Repeat, Fault::Hold] {
        for operation in AFTER_SHIPPING {
            rig.network.spoil_once(operation, fault);
            let order = shop.order_becomes(&rig.place().await, "confirmed").await;
            assert!(shop.history(&order).await.ends_with("payment_authorized confirmed"));
            shop.dispatch(&order, "ship").await.expect(200);
            shop.dispatch(&order, "deliver").await.expect(200);
            eventually("it is captured", async || shop.history(&order).await.contains("payment_captured")).await;
            shop.order_becomes(&order, "delivered").await;
            settle(shop, &ask_back(shop, &order, units(0, 1)).await.expect(201), json!({})).await;
            assert!(rig.network.has_struck(), "{operation} was never called");
            rig.network.deliver_held().await;
            on_hand -= 1;
            assert_eq!(shop.on_hand_and_reserved("A").await, (on_hand, 0));
            shop.balance(&[]).await;
        }
    }
}

#[tokio::test]
async fn a_step_that_times_out_is_undone_whether_it_happened_or_is_still_to_arrive() {
    let rig = Rig::with_deadlines(1).await;
    for operation in ["warehouse/reserve", "payments/charge"] {
        for fault in [Fault::DropReply, Fault::Hold] {
            rig.network.spoil(operation, fault);
            assert_eq!(rig.shop.order_becomes(&rig.place().await, "rejected").await["reason"], "timed_out");
            assert_eq!(rig.network.deliver_held().await > 0, fault == Fault::Hold);
            rig.shop.balance(&[]).await;
        }
    }
}

#[tokio::test]
async fn a_shipment_request_that_keeps_failing_waits_for_staff_to_retry_or_cancel() {
    let rig = Rig::with_deadlines(1).await;
    let (shop, order) = (&rig.shop, rig.stuck_order(Fault::DropRequest).await);
    let saga = &shop.all("/v1/orders/sagas").await[0];
    assert_eq!([&saga["order_id"], &saga["step"]], [id_of(&order), "request_shipment"]);
    assert_eq!(saga["due_at"], Value::Null);
    let retry = || shop.post(&format!("/v1/orders/{}/retry", id_of(&order)), json!({}));
    retry().await.expect(202);
    shop.order_becomes(&order, "confirmed").await;
    retry().await.expect(409);

    shop.cancel(&rig.stuck_order(Fault::Hold).await).await.expect(200);
    assert!(rig.network.deliver_held().await > 0);
    assert!(shop.all("/v1/orders/sagas").await.is_empty());
    assert_eq!(shop.balance(&[]).await["cancelled"], 1);
}

#[tokio::test]
async fn an_order_that_ships_before_it_is_confirmed_still_publishes_both() {
    let rig = Rig::with_deadlines(1).await;
    let order = rig.stuck_order(Fault::DropReply).await;
    rig.shop.dispatch(&order, "ship").await.expect(200);
    let shipped = rig.shop.order_becomes(&order, "shipped").await;
    let step =
        |event: &Value| json!([event["type"], event["data"]["state"]["version"], event["data"]["before"]["status"]]);
    let published: Vec<_> = rig.shop.database().events("orders").await.iter().map(step).collect();
    let version = shipped["version"].as_i64().unwrap();
    let due =
        [("placed", 1, None), ("confirmed", version - 1, Some("pending")), ("shipped", version, Some("confirmed"))];
    assert_eq!(
        published,
        due.map(|(what, version, before)| json!([format!("banyan.orders.order.{what}"), version, before]))
    );
}

#[tokio::test]
async fn an_undo_outlasts_every_deadline_and_alerts_at_its_third_failure() {
    let rig = Rig::with_deadlines(1).await;
    let (shop, order) = (&rig.shop, rig.shop.order_becomes(&rig.place().await, "confirmed").await);
    rig.network.spoil("payments/refund", Fault::DropRequest);
    shop.cancel(&order).without("prefer").await.expect(202);
    eventually("it fails thrice", async || shop.history(&order).await.matches("step_failed").count() == 3).await;
    assert_eq!(shop.log().matches("a saga step keeps failing").count(), 1);
    assert!(shop.get("/metrics").await.text.contains(r#"banyan_saga_alerts_total{saga="checkout",step="refund"} 1"#));
    let is_aging = |line: &str| {
        let seconds = line.strip_prefix(r#"banyan_saga_oldest_seconds{saga="checkout"} "#);
        seconds.is_some_and(|seconds| seconds.parse::<f64>().unwrap() > 1.0)
    };
    eventually("its age shows", async || shop.get("/metrics").await.text.lines().any(is_aging)).await;
    rig.network.heal();
    assert_eq!(shop.balance(&[]).await["cancelled"], 1);
}

#[tokio::test]
async fn no_order_is_lost_when_the_server_is_killed() {
    let mut shop = shop().await;
    let traffic = Traffic::start(&shop, &shop.shelve_many(10).await, 8);
    for _ in 0..3 {
        traffic.flows(30).await;
        shop.kill();
        shop.start().await;
    }
    traffic.flows(30).await;
    shop.balance(&traffic.stop().await.promised).await;
}

#[tokio::test]
async fn no_order_is_lost_when_postgres_crashes() {
    let database = Arc::new(Database::in_own_cluster().await);
    let shop = Server::new(BANYAN, Some(Arc::clone(&database))).started().await;
    let traffic = Traffic::start(&shop, &shop.shelve_many(10).await, 8);
    traffic.flows(50).await;
    let crash = move || database.cluster().crash().and_then(|()| database.cluster().restart());
    tokio::task::spawn_blocking(crash).await.unwrap().unwrap();
    traffic.flows(50).await;
    shop.balance(&traffic.stop().await.promised).await;
}
