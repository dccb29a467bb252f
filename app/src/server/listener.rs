//! Accepts connections, and lets them finish when it is told to close.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::Edge;

/// How long a connection may take to send a request's head, or stay idle. It outlasts the 60 s
/// that load balancers keep a connection, so that it is never this end that closes one in use.
const HEAD_TIMEOUT: Duration = Duration::from_secs(65);

pub(super) async fn serve(socket: TcpListener, edge: Arc<Edge>, closing: CancellationToken) {
    let connections = GracefulShutdown::new();
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT);
    while let Some(accepted) = closing.run_until_cancelled(socket.accept()).await {
        let (stream, client) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                // Most likely out of file descriptors, which passes as connections close.
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        // Only fails for a connection that is gone already.
        let _ = stream.set_nodelay(true);
        let edge = Arc::clone(&edge);
        let service = service_fn(move |request: hyper::Request<_>| {
            let edge = Arc::clone(&edge);
            async move { Ok::<_, Infallible>(edge.serve(request.map(Body::new), client.ip().to_canonical()).await) }
        });
        tokio::spawn(connections.watch(http.serve_connection(TokioIo::new(stream), service)));
    }
    drop(socket);
    connections.shutdown().await;
}
