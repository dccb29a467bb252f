//! Buyers who keep ordering in the background.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::{Client, eventually};

/// Traffic stops by itself, should a test forget.
const LONGEST: Duration = Duration::from_secs(600);

/// What the buyers saw.
#[derive(Debug, Default)]
pub struct Outcome {
    /// The ids of the orders that were acknowledged.
    pub promised: Vec<String>,
    /// Each request that failed, and each order that did not end as its card should make it.
    pub failures: Vec<String>,
    pub slowest: Duration,
}

pub struct Traffic {
    outcome: Arc<Mutex<Outcome>>,
    done: Arc<AtomicBool>,
    buyers: JoinSet<()>,
}

impl Traffic {
    /// Each buyer orders three of the SKUs at a time, and one card in ten is declined.
    pub fn start(shop: &Client, skus: &[String], buyers: u64) -> Self {
        let (outcome, done) = (Arc::<Mutex<Outcome>>::default(), Arc::<AtomicBool>::default());
        let buyer = |seed| {
            let (shop, skus, outcome, done) = (shop.clone(), skus.to_vec(), Arc::clone(&outcome), Arc::clone(&done));
            async move {
                let (mut dice, end) = (fastrand::Rng::with_seed(seed), Instant::now() + LONGEST);
                while !done.load(Ordering::Relaxed) && Instant::now() < end {
                    buy(&shop, &skus, &mut dice, &outcome).await;
                    sleep(Duration::from_millis(10)).await;
                }
            }
        };
        Self { buyers: (0..buyers).map(buyer).collect(), outcome, done }
    }

    /// Waits until that many more orders have been acknowledged.
    pub async fn flows(&self, orders: usize) {
        let goal = self.outcome.lock().promised.len() + orders;
        eventually("orders flow", async || self.outcome.lock().promised.len() >= goal).await;
    }

    pub async fn stop(self) -> Outcome {
        self.done.store(true, Ordering::Relaxed);
        self.buyers.join_all().await;
        std::mem::take(&mut self.outcome.lock())
    }
}

async fn buy(shop: &Client, skus: &[String], dice: &mut fastrand::Rng, outcome: &Mutex<Outcome>) {
    let (token, due) = if dice.u8(..10) == 0 { ("tok_declined", "rejected") } else { ("tok_ok", "confirmed") };
    let lines = [(); 3].map(|()| (skus[dice.usize(..skus.len())].as_str(), dice.i64(1..4)));
    let began = Instant::now();
    let reply = shop.order(&lines, token).await;
    let (order, mut outcome) = (reply.json(), outcome.lock());
    outcome.slowest = outcome.slowest.max(began.elapsed());
    outcome.promised.extend(order["id"].as_str().map(String::from));
    if reply.status != 201 || order["status"] != due {
        outcome.failures.push(format!("{token}: {} {}", reply.status, reply.text));
    }
}
