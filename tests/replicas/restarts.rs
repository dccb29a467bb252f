//! A replica that is told to stop fails no request.

use banyan_testkit::{Traffic, eventually};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::balancer::Balancer;
use crate::{server, shop};

#[tokio::test]
async fn a_rolling_restart_fails_no_request() {
    let first = server().await.with(json!({"server": {"unready_seconds": 3}})).started().await;
    let mut replicas = [first.replica().started().await, first];
    let balancer = Balancer::before(&replicas).await;
    balancer.has_all_in_service().await;
    let traffic = Traffic::start(&balancer.client, &balancer.client.shelve_many(10).await, 8);
    traffic.flows(30).await;
    for replica in &mut replicas {
        assert!(replica.stop().await.success());
        replica.start().await;
        balancer.has_all_in_service().await;
        traffic.flows(30).await;
    }
    let mut outcome = traffic.stop().await;
    // A replica that is stopping cuts `Prefer: wait` short, and answers with the order as it stands.
    outcome.failures.retain(|reply| !(reply.contains(": 201 ") && reply.contains(r#""status":"pending""#)));
    assert_eq!(outcome.failures, [""; 0]);
    let statuses = balancer.client.balance(&outcome.promised).await;
    assert_eq!(statuses.values().sum::<usize>(), outcome.promised.len());
    let orders = balancer.client.all("/v1/orders?status=rejected").await;
    assert!(orders.iter().all(|order| order["reason"] == "payment_declined"), "{orders:?}");
}

#[tokio::test]
async fn an_unready_replica_goes_on_serving_and_asks_clients_to_reconnect() {
    let shop = server().await.with(json!({"server": {"unready_seconds": 600}})).started().await;
    assert_eq!(shop.get("/v1/orders").await.header("connection"), "");
    shop.signal("TERM");
    eventually("it is unready", async || shop.get("/readyz").await.status == 503).await;
    let reply = shop.get("/v1/orders").await;
    assert_eq!((reply.status, reply.header("connection")), (200, "close"));
}

#[tokio::test]
async fn requests_on_idle_and_queued_connections_are_answered_after_sigterm() {
    const REQUEST: &[u8] = b"GET /healthz HTTP/1.1\r\nHost: shop\r\n\r\n";
    let mut shop = shop().await;
    let address = shop.url().replace("http://", "");
    let mut connections = Vec::new();
    for _ in 0..20 {
        let (mut idle, mut reply) = (TcpStream::connect(&address).await.unwrap(), Vec::new());
        idle.write_all(REQUEST).await.unwrap();
        while !reply.ends_with(b"ok\n") {
            reply.push(idle.read_u8().await.unwrap());
        }
        connections.push(idle);
    }

    // Frozen, it meets the signal, the queue and the requests all at once.
    shop.signal("STOP");
    for _ in 0..100 {
        connections.push(TcpStream::connect(&address).await.unwrap());
    }
    for connection in &mut connections {
        connection.write_all(REQUEST).await.unwrap();
    }
    shop.signal("TERM");
    shop.signal("CONT");
    for mut connection in connections {
        let mut reply = String::new();
        connection.read_to_string(&mut reply).await.unwrap();
        assert!(reply.starts_with("HTTP/1.1 200"), "{reply:?}");
    }
    assert!(shop.stop().await.success());
}
