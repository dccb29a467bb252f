use std::cell::Cell;

use futures_util::future::join_all;

use super::*;

const TIME: Duration = Duration::from_secs(5);

/// Counts its calls, and answers the nth as the script says: a status, after so many milliseconds.
struct Service {
    dependency: Dependency,
    calls: Cell<u32>,
}

impl Service {
    fn new() -> Self {
        Self { dependency: Dependency::new("service", 3), calls: Cell::new(0) }
    }

    async fn call(&self, repeat: Repeat, script: impl Fn(u32) -> (u16, u64)) -> u16 {
        let attempt = || {
            let (status, millis) = script(self.calls.replace(self.calls.get() + 1));
            async move {
                sleep(Duration::from_millis(millis)).await;
                Ok(Response::builder().status(status).body(()).unwrap())
            }
        };
        let outcome = self.dependency.call(TIME, repeat, attempt).await;
        outcome.map_or_else(|error| error.status(), |response| response.status()).as_u16()
    }

    async fn repeatedly(&self, times: u32, repeat: Repeat, script: impl Fn(u32) -> (u16, u64)) {
        for _ in 0..times {
            self.call(repeat, &script).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_breaker_opens_tries_once_and_closes() {
    let service = Service::new();
    service.repeatedly(20, Repeat::Never, |_| (500, 0)).await;
    assert_eq!((service.calls.get(), service.dependency.circuit()), (5, Circuit::Open));

    sleep(Duration::from_secs(1)).await;
    assert_eq!(service.dependency.circuit(), Circuit::HalfOpen);
    service.repeatedly(20, Repeat::Never, |_| (500, 0)).await;
    assert_eq!((service.calls.get(), service.dependency.circuit()), (6, Circuit::Open));

    sleep(Duration::from_secs(1)).await;
    assert_eq!(service.call(Repeat::Never, |_| (200, 0)).await, 200);
    assert_eq!(service.dependency.circuit(), Circuit::Closed);
}

#[tokio::test(start_paused = true)]
async fn a_4xx_is_neither_a_failure_nor_retried() {
    let service = Service::new();
    service.repeatedly(50, Repeat::OnFailure, |_| (422, 0)).await;
    assert_eq!((service.calls.get(), service.dependency.circuit()), (50, Circuit::Closed));
}

#[tokio::test(start_paused = true)]
async fn retries_add_a_tenth_at_most() {
    let service = Service::new();
    // Failing two calls in three keeps the breaker closed, so only the budget holds retries back.
    service.repeatedly(1000, Repeat::OnFailure, |call| (if call % 3 == 0 { 200 } else { 500 }, 0)).await;
    assert!((1090..=1100).contains(&service.calls.get()), "{}", service.calls.get());
}

#[tokio::test(start_paused = true)]
async fn a_write_is_sent_once() {
    let service = Service::new();
    service.repeatedly(100, Repeat::Never, |_| (200, 0)).await;
    assert_eq!((service.call(Repeat::Never, |_| (500, 0)).await, service.calls.get()), (500, 101));
}

#[tokio::test(start_paused = true)]
async fn a_slow_read_is_overtaken_by_its_hedge() {
    let service = Service::new();
    service.repeatedly(100, Repeat::Hedged, |_| (200, 10)).await;
    let status = service.call(Repeat::Hedged, |call| if call == 100 { (200, 4000) } else { (203, 10) }).await;
    assert_eq!((status, service.calls.get()), (203, 102));
}

#[tokio::test(start_paused = true)]
async fn a_dependency_that_hangs_holds_only_its_bulkhead() {
    let service = Service::new();
    let statuses = join_all([(); 5].map(|()| service.call(Repeat::Never, |_| (200, 60_000)))).await;
    assert_eq!(statuses, [504, 504, 504, 503, 503]);
}

#[tokio::test(start_paused = true)]
async fn impatient_callers_cannot_open_the_breaker() {
    let service = Service::new();
    for _ in 0..20 {
        deadline::within(Duration::from_millis(1), service.call(Repeat::Never, |_| (200, 10))).await;
    }
    assert_eq!(service.dependency.circuit(), Circuit::Closed);
}
