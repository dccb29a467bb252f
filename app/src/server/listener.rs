//! Accepts connections, ends those that stall, and lets the rest finish when it is told to close.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::body::Body;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;
use tokio_util::sync::CancellationToken;

use super::Edge;

/// How long a new connection has to send the head of its first request.
const FIRST_HEAD: Duration = Duration::from_secs(10);
/// How long it then has for each further one. This outlasts the 60 s that load balancers keep an idle
/// connection, so it is never this end that closes one just as it is used.
const NEXT_HEAD: Duration = Duration::from_secs(65);
/// How long a client may read nothing of a reply.
const STALLED_READER: Duration = Duration::from_secs(30);
const HEAD_BYTES: usize = 64 << 10;

pub(super) async fn serve(socket: TcpListener, edge: Arc<Edge>, closing: CancellationToken) {
    let connections = GracefulShutdown::new();
    while let Some(accepted) = closing.run_until_cancelled(socket.accept()).await {
        match accepted {
            Ok((stream, peer)) => _ = tokio::spawn(converse(stream, peer, Arc::clone(&edge), connections.watcher())),
            Err(error) => {
                // Most likely out of file descriptors, which passes as connections close.
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(socket);
    connections.shutdown().await;
}

/// However it ends, that is the client's affair.
async fn converse(stream: TcpStream, peer: SocketAddr, edge: Arc<Edge>, closing: Watcher) {
    let _ = stream.set_nodelay(true);
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(STALLED_READER));

    let (has_spoken, edge) = (AtomicBool::new(false), &*edge);
    let service = service_fn(|request: hyper::Request<_>| {
        has_spoken.store(true, Ordering::Relaxed);
        async move { Ok::<_, Infallible>(edge.serve(request.map(Body::new), peer.ip().to_canonical()).await) }
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(NEXT_HEAD).max_buf_size(HEAD_BYTES);
    let mut connection = pin!(closing.watch(http.serve_connection(TokioIo::new(Box::pin(stream)), service)));
    if timeout(FIRST_HEAD, &mut connection).await.is_err() && has_spoken.load(Ordering::Relaxed) {
        let _ = connection.await;
    }
}
