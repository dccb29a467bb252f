//! A load balancer that learns of its back ends from `/readyz` alone, keeps connections to them
//! open, and never sends a request twice.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::CONNECTION;
use axum::response::{IntoResponse, Response};
use banyan_testkit::{Client, Server, eventually};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::sleep;

const PROBE_EVERY: Duration = Duration::from_millis(100);

pub(super) struct Balancer {
    pub client: Client,
    pool: Arc<Pool>,
    _tasks: JoinSet<()>,
}

struct Pool {
    backends: Vec<Arc<Backend>>,
    turn: AtomicUsize,
    http: legacy::Client<HttpConnector, Body>,
}

struct Backend {
    client: Client,
    is_ready: AtomicBool,
}

impl Balancer {
    pub(super) async fn before(servers: &[Server]) -> Self {
        let backend = |server: &Server| Arc::new(Backend { client: Client::clone(server), is_ready: false.into() });
        let http = legacy::Client::builder(TokioExecutor::new()).retry_canceled_requests(false).build_http();
        let pool = Arc::new(Pool { backends: servers.iter().map(backend).collect(), turn: 0.into(), http });

        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client = Client::new(&format!("http://{}", socket.local_addr().unwrap()));
        let routes = Router::new().fallback(relay).with_state(Arc::clone(&pool));
        let mut tasks: JoinSet<_> = pool.backends.iter().cloned().map(probe).collect();
        tasks.spawn(async { axum::serve(socket, routes).await.unwrap() });
        Self { client, pool, _tasks: tasks }
    }

    pub(super) async fn has_all_in_service(&self) {
        let are_ready = async || self.pool.backends.iter().all(|backend| backend.is_ready.load(Relaxed));
        eventually("every replica is in service", are_ready).await;
    }
}

/// It takes two failures in a row to leave service.
async fn probe(backend: Arc<Backend>) {
    let mut passed_before = false;
    loop {
        let passed = backend.client.get("/readyz").anonymous().await.status == 200;
        backend.is_ready.store(passed || passed_before, Relaxed);
        passed_before = passed;
        sleep(PROBE_EVERY).await;
    }
}

async fn relay(State(pool): State<Arc<Pool>>, mut request: Request) -> Response {
    let ready: Vec<_> = pool.backends.iter().filter(|backend| backend.is_ready.load(Relaxed)).collect();
    let Some(turn) = pool.turn.fetch_add(1, Relaxed).checked_rem(ready.len()) else {
        return (StatusCode::SERVICE_UNAVAILABLE, "no replica is ready").into_response();
    };
    *request.uri_mut() = format!("{}{}", ready[turn].client.url(), request.uri()).parse().unwrap();
    match pool.http.request(request).await {
        Ok(mut response) => {
            response.headers_mut().remove(CONNECTION);
            response.into_response()
        }
        Err(error) => (StatusCode::BAD_GATEWAY, format!("{error:?}")).into_response(),
    }
}
