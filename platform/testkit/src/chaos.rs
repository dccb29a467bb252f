//! Faults under traffic, for the tests in a short form and for the benchmark in a long one.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use crate::{Database, Outcome, Server, Traffic};

/// A monolith with payments in a process of its own.
pub struct SplitShop {
    pub monolith: Server,
    pub payments: Server,
    skus: Vec<String>,
}

impl SplitShop {
    pub async fn open(binary: &str, database: Arc<Database>) -> Self {
        let monolith = Server::new(binary, Some(database));
        let payments = monolith.service("payments").started().await;
        let remote = json!({"modules": {"payments": {"mode": "remote", "url": payments.url()}}});
        let monolith = monolith.with(remote).started().await;
        Self { skus: monolith.shelve_many(20).await, monolith, payments }
    }

    pub fn traffic(&self) -> Traffic {
        Traffic::start(&self.monolith, &self.skus, 16)
    }

    /// Kills the monolith, the service and Postgres, each as often as the others, in an order and at
    /// moments that the seed decides. The database must have a cluster of its own.
    pub async fn kill_at_random(&mut self, kills: usize, seed: u64) -> Outcome {
        let (mut dice, traffic) = (fastrand::Rng::with_seed(seed), self.traffic());
        let mut victims: Vec<_> = (0..kills).map(|kill| kill % 3).collect();
        dice.shuffle(&mut victims);
        for victim in victims {
            traffic.flows(dice.usize(10..60)).await;
            sleep(Duration::from_micros(dice.u64(..20_000))).await;
            if let Some(server) = [&mut self.monolith, &mut self.payments].get_mut(victim) {
                server.kill();
                server.start().await;
            } else {
                let database = Arc::clone(self.monolith.database());
                let crash = move || database.cluster().crash().and_then(|()| database.cluster().restart());
                spawn_blocking(crash).await.unwrap().unwrap();
            }
        }
        traffic.flows(10).await;
        traffic.stop().await
    }

    pub async fn restart_payments(&mut self, down: Duration) -> Outcome {
        let traffic = self.traffic();
        traffic.flows(20).await;
        self.payments.kill();
        sleep(down).await;
        self.payments.start().await;
        traffic.flows(50).await;
        traffic.stop().await
    }

    /// Panics unless the books balance, by the public API and by `banyan audit`. Counts orders by status.
    pub async fn check_books(&self, outcome: &Outcome) -> BTreeMap<String, usize> {
        let statuses = self.monolith.balance(&outcome.promised).await;
        let audit = self.monolith.run(&["audit"]).await;
        assert!(audit.status.success(), "{audit:?}");
        statuses
    }
}
