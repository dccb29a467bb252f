//! The proxy as an HTTP intermediary. The tests write and read the bytes on both of its sides.

use std::time::Duration;

use banyan_testkit::Server;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

use crate::server;

/// Only stops a hang.
const PATIENCE: Duration = Duration::from_secs(60);

struct Wire(TcpStream);

impl Wire {
    async fn send(&mut self, text: &str) {
        self.0.write_all(text.replace('\n', "\r\n").as_bytes()).await.unwrap();
    }

    /// All that arrives up to `end`, or until the connection closes.
    async fn until(&mut self, end: &str) -> String {
        let mut text = String::new();
        while !text.ends_with(end) {
            match timeout(PATIENCE, self.0.read_u8()).await.expect("more arrives") {
                Ok(b'\r') => {}
                Ok(byte) => text.push(byte.into()),
                Err(_) => break,
            }
        }
        text
    }

    async fn head(&mut self) -> String {
        self.until("\n\n").await
    }
}

/// It hosts a module that calls no other, so its peer gets only what is forwarded.
async fn proxy_to(url: &str) -> Server {
    let mut proxy = server().await;
    proxy.args = ["--only", "payments", "--peer", url].map(String::from).into();
    proxy.started().await
}

struct Rig {
    proxy: Server,
    upstream: TcpListener,
}

impl Rig {
    async fn new() -> Self {
        let upstream = TcpListener::bind("127.0.0.1:0").await.unwrap();
        Self { proxy: proxy_to(&format!("http://{}", upstream.local_addr().unwrap())).await, upstream }
    }

    /// Sends a request, and gives the client's connection and the upstream's.
    async fn send(&self, request: &str) -> (Wire, Wire) {
        let mut client = Wire(TcpStream::connect(self.proxy.url().trim_start_matches("http://")).await.unwrap());
        client.send(request).await;
        (client, Wire(timeout(PATIENCE, self.upstream.accept()).await.unwrap().unwrap().0))
    }
}

#[track_caller]
fn assert_lines(head: &str, lines: &[&str]) {
    for line in lines {
        assert!(head.lines().any(|each| each == *line), "no `{line}` in\n{head}");
    }
}

#[tokio::test]
async fn a_path_arrives_byte_for_byte_and_hop_headers_stay_behind() {
    let rig = Rig::new().await;
    let line = "GET /v1/catalog/a%2Fb/%2520/../c//?q=%2f+%26 HTTP/1.1";
    let hop = "Connection: X-Foo\nX-Foo: 1\nKeep-Alive: timeout=5\nVia: 1.1 other\nX-Bar: 1\nX-Bar: 2";
    let request = format!("{line}\nHost: shop.test\nX-Forwarded-For: 192.0.2.1\n{hop}\n\n");
    let (mut client, mut upstream) = rig.send(&request).await;
    let request = upstream.head().await;
    let host = format!("host: {}", rig.upstream.local_addr().unwrap());
    assert_lines(&request, &[line, &host, "x-forwarded-host: shop.test", "x-forwarded-proto: http"]);
    assert_lines(&request, &["x-forwarded-for: 192.0.2.1, 127.0.0.1"]);

    upstream.send(&format!("HTTP/1.1 302 Found\nLocation: /next\nContent-Length: 0\n{hop}\n\n")).await;
    let reply = client.head().await;
    assert_lines(&reply, &["HTTP/1.1 302 Found", "location: /next", "banyan-route: remote"]);
    for head in [request, reply] {
        assert_lines(&head, &["via: 1.1 other", "via: 1.1 banyan", "x-bar: 1", "x-bar: 2"]);
        assert!(!head.to_lowercase().contains("x-foo") && !head.contains("keep-alive"), "{head}");
    }
    assert_eq!(rig.proxy.get("/v1/payments/nothing").await.header("banyan-route"), "local");
}

#[tokio::test]
async fn a_post_that_gets_no_reply_is_not_sent_again() {
    let rig = Rig::new().await;
    let post = "POST /v1/catalog/x HTTP/1.1\nHost: shop.test\nContent-Length: 4\n\nbody";
    let (mut client, mut upstream) = rig.send(post).await;
    upstream.until("body").await;
    drop(upstream);
    assert_lines(&client.head().await, &["HTTP/1.1 502 Bad Gateway"]);

    // A second attempt would be first in the listener's queue.
    let (_client, mut upstream) = rig.send("GET /v1/catalog/next HTTP/1.1\nHost: shop.test\n\n").await;
    assert_lines(&upstream.head().await, &["GET /v1/catalog/next HTTP/1.1"]);
}

#[tokio::test]
async fn bodies_stream_both_ways_and_one_that_breaks_off_is_not_completed() {
    let rig = Rig::new().await;
    for (method, ending) in [("POST", "0\n\n"), ("DELETE", "0\n\n"), ("GET", "")] {
        let request = format!("{method} /v1/catalog/x HTTP/1.1\nHost: h\nTransfer-Encoding: chunked\n\n3\none\n");
        let (mut client, mut upstream) = rig.send(&request).await;
        assert_lines(&upstream.head().await, &["transfer-encoding: chunked"]);
        assert_eq!(upstream.until("one\n").await, "3\none\n");
        client.send("3\ntwo\n0\n\n").await;
        assert_eq!(upstream.until("0\n\n").await, "3\ntwo\n0\n\n");

        upstream.send("HTTP/1.1 200 OK\nConnection: close\nTransfer-Encoding: chunked\n\n3\nsix\n").await;
        assert_lines(&client.head().await, &["HTTP/1.1 200 OK"]);
        assert_eq!(client.until("six\n").await, "3\nsix\n");
        upstream.send(ending).await;
        drop(upstream);
        assert_eq!(client.until("0\n\n").await, ending);
    }
}

#[tokio::test]
async fn a_slow_or_broken_upload_is_not_held_against_the_service() {
    let upstream = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, routes) = (format!("http://{}", upstream.local_addr().unwrap()), ["PUT /v1/catalog/products/{sku}"]);
    let catalog = json!({"mode": "remote", "url": url, "routes": routes, "timeout_seconds": 1});
    let rig = Rig { proxy: server().await.with(json!({"modules": {"catalog": catalog}})).started().await, upstream };
    let half = "PUT /v1/catalog/products/A HTTP/1.1\nHost: h\nContent-Length: 6\n\none";

    // More of them than it takes to open the breaker.
    for _ in 0..6 {
        let (mut client, mut upstream) = rig.send(half).await;
        upstream.until("one").await;
        client.0.shutdown().await.unwrap();
        assert_eq!(upstream.until("two").await, "");
    }
    assert!(!rig.proxy.get("/metrics").await.text.contains("banyan_outbound_failures_total{"));

    let (mut client, mut upstream) = rig.send(half).await;
    sleep(Duration::from_millis(1500)).await;
    client.send("two").await;
    assert!(upstream.until("onetwo").await.ends_with("onetwo"));
    // The service's own time begins here.
    assert_lines(&client.head().await, &["HTTP/1.1 504 Gateway Timeout"]);
}

#[tokio::test]
async fn replies_without_a_body_get_none() {
    let rig = Rig::new().await;
    for (method, status, header) in [
        ("HEAD", "HTTP/1.1 200 OK", "content-length: 42"),
        ("DELETE", "HTTP/1.1 204 No Content", "x-bar: 1"),
        ("GET", "HTTP/1.1 304 Not Modified", "etag: \"1\""),
    ] {
        let request = format!("{method} /v1/catalog/x HTTP/1.1\nHost: h\nConnection: close\n\n");
        let (mut client, mut upstream) = rig.send(&request).await;
        assert!(!upstream.head().await.contains("transfer-encoding"));
        upstream.send(&format!("{status}\nConnection: close\n{header}\n\n")).await;
        assert_lines(&client.head().await, &[status, header]);
        assert_eq!(client.head().await, "");
    }
}

#[tokio::test]
async fn a_service_that_is_down_is_unavailable_and_a_loop_is_refused() {
    let mut peer = server().await;
    let proxy = proxy_to(peer.url()).await;
    let reply = proxy.get("/v1/catalog/products").await;
    assert_eq!((reply.status, reply.header("retry-after"), reply.header("banyan-route")), (503, "1", "remote"));

    peer.args = proxy.service("payments").args.clone();
    peer.start().await;
    proxy.get("/v1/catalog/products").await.expect(508);
}
