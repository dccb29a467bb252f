//! A bad network between two processes on this machine.

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::response::Response;
use futures_util::stream;
use parking_lot::Mutex;

use crate::Stub;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The service never hears of the request.
    DropRequest,
    /// The service does the work, and the caller never hears of it.
    DropReply,
    /// The service gets the request twice at once.
    Repeat,
    /// The caller sees a failure, and the service gets the request at [`Interposer::deliver_held`].
    Hold,
}

/// Passes requests on to one service, except as it is told.
pub struct Interposer {
    server: Stub,
    line: Arc<Line>,
}

struct Line {
    target: String,
    http: reqwest::Client,
    plan: Mutex<Option<Plan>>,
    held: Mutex<Vec<(Parts, Bytes)>>,
}

struct Plan {
    path: String,
    fault: Fault,
    left: usize,
}

impl Interposer {
    pub async fn before(target: &str) -> Self {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let line = Arc::new(Line { target: target.to_owned(), http, plan: Mutex::default(), held: Mutex::default() });
        let routes = Router::new().fallback(relay).with_state(Arc::clone(&line));
        Self { server: Stub::serving(routes).await, line }
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    /// Spoils the next call of an operation, such as `payments/charge`.
    pub fn spoil_once(&self, operation: &str, fault: Fault) {
        self.plan(operation, fault, 1);
    }

    /// Spoils every call of an operation until [`heal`](Self::heal).
    pub fn spoil(&self, operation: &str, fault: Fault) {
        self.plan(operation, fault, usize::MAX);
    }

    fn plan(&self, operation: &str, fault: Fault, left: usize) {
        *self.line.plan.lock() = Some(Plan { path: format!("/internal/{operation}"), fault, left });
    }

    pub fn heal(&self) {
        self.line.plan.lock().take();
    }

    /// Whether the fault of [`spoil_once`](Self::spoil_once) has struck.
    pub fn has_struck(&self) -> bool {
        self.line.plan.lock().as_ref().is_some_and(|plan| plan.left == 0)
    }

    /// Sends what was held, and says how many requests that was.
    pub async fn deliver_held(&self) -> usize {
        let held = std::mem::take(&mut *self.line.held.lock());
        for (head, body) in &held {
            assert_eq!(self.line.send(head, body).await.unwrap().status(), 200);
        }
        held.len()
    }
}

impl Line {
    fn fault_for(&self, path: &str) -> Option<Fault> {
        let mut plan = self.plan.lock();
        let plan = plan.as_mut().filter(|plan| plan.path == path && plan.left > 0)?;
        plan.left -= 1;
        Some(plan.fault)
    }

    async fn send(&self, head: &Parts, body: &Bytes) -> Option<Response> {
        let request = self.http.request(head.method.clone(), format!("{}{}", self.target, head.uri));
        let reply = request.headers(head.headers.clone()).body(body.clone()).send().await.ok()?;
        let (head, body) = Response::<reqwest::Body>::from(reply).into_parts();
        Some(Response::from_parts(head, to_bytes(Body::new(body), usize::MAX).await.ok()?.into()))
    }
}

async fn relay(State(line): State<Arc<Line>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let Ok(body) = to_bytes(body, usize::MAX).await else { return broken_connection() };
    let reply = match line.fault_for(head.uri.path()) {
        None => line.send(&head, &body).await,
        Some(Fault::DropRequest) => None,
        Some(Fault::DropReply) => line.send(&head, &body).await.and(None),
        Some(Fault::Repeat) => tokio::join!(line.send(&head, &body), line.send(&head, &body)).1,
        Some(Fault::Hold) => {
            line.held.lock().push((head, body));
            None
        }
    };
    reply.unwrap_or_else(broken_connection)
}

/// A body that fails makes the server close the connection.
fn broken_connection() -> Response {
    Response::new(Body::from_stream(stream::iter([Err::<Bytes, _>(io::Error::other("dropped"))])))
}
