//! A service's time to answer, which does not run while its client is slow to send the body.

use std::task::Poll;
use std::time::Duration;

use axum::body::Body;
use futures_util::{StreamExt, stream};
use tokio::sync::watch;
use tokio::time::timeout;

/// Returns the same body, and a future that ends once the service has let `time` pass without
/// taking more of it or, after its end, without answering.
pub(super) fn timed(body: Body, time: Duration) -> (Body, impl Future<Output = ()>) {
    let (tell, mut awaits_client) = watch::channel(false);
    let (mut chunks, still_open) = (body.into_data_stream(), tell.clone());
    let body = Body::from_stream(stream::poll_fn(move |context| {
        let chunk = chunks.poll_next_unpin(context);
        tell.send_replace(matches!(chunk, Poll::Pending));
        chunk
    }));
    let overdue = async move {
        let _still_open = still_open;
        while timeout(time, awaits_client.changed()).await.is_ok() || *awaits_client.borrow() {}
    };
    (body, overdue)
}
