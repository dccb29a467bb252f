//! A deadline that travels with a request: through its task, and in a header to the next process.

use std::time::Duration;

use axum::http::{HeaderMap, HeaderName};
use tokio::time::Instant;

/// The milliseconds that the sender will still wait. Relative, so that clocks need not agree.
const HEADER: HeaderName = HeaderName::from_static("banyan-deadline");
const LONGEST: Duration = Duration::from_secs(3600);

tokio::task_local! {
    static DEADLINE: Instant;
}

/// Gives `work`, and every call that it makes, that long. `None` if the time ran out.
pub async fn within<T>(time: Duration, work: impl Future<Output = T>) -> Option<T> {
    let deadline = Instant::now() + remaining().map_or(time, |left| left.min(time));
    tokio::time::timeout_at(deadline, DEADLINE.scope(deadline, work)).await.ok()
}

/// `None` if nobody has set a deadline.
pub fn remaining() -> Option<Duration> {
    DEADLINE.try_with(|deadline| deadline.saturating_duration_since(Instant::now())).ok()
}

pub fn send(headers: &mut HeaderMap) {
    if let Some(left) = remaining() {
        headers.insert(HEADER, u64::try_from(left.as_millis()).unwrap_or(u64::MAX).into());
    }
}

pub fn received(headers: &HeaderMap) -> Option<Duration> {
    Some(Duration::from_millis(headers.get(HEADER)?.to_str().ok()?.parse().ok()?).min(LONGEST))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn what_is_left_is_passed_on_and_never_grows() {
        let passed_on = within(Duration::from_secs(5), async {
            tokio::time::sleep(Duration::from_secs(2)).await;
            let mut headers = HeaderMap::new();
            within(Duration::from_secs(60), async { send(&mut headers) }).await;
            received(&headers)
        });
        assert_eq!(passed_on.await, Some(Some(Duration::from_secs(3))));
    }
}
