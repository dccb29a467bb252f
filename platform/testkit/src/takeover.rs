//! Halts one of two replicas at the worst moment: inside a transaction, with locks that the other needs.

use serde_json::Value;
use sqlx::{Connection, PgConnection};

use crate::{Server, eventually};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    /// Its connections close, so Postgres frees its locks at once.
    Kill,
    /// Its connections stay open, as those of a paused machine do.
    Freeze,
}

/// An order that one replica has just left half done.
pub struct Takeover {
    pub halted: Server,
    pub survivor: Server,
    pub order: Value,
    /// What the order becomes when the work is done.
    pub status: &'static str,
}

impl Takeover {
    /// Halts a running, empty shop while its checkout reserves stock.
    pub async fn of_saga(shop: Server, halt: Halt) -> Self {
        shop.shelve("A", 255, 10).await;
        let survivor = shop.replica().started().await;
        let snare = Snare::set(&shop, "SELECT FROM warehouse.stock FOR UPDATE").await;
        let order = shop.order(&[("A", 1)], "tok_ok").without("prefer").await.expect(201);
        snare.catches(&shop).await;
        Self { halted: snare.spring(shop, halt).await, survivor, order, status: "confirmed" }
    }

    /// Halts it while it holds the cursor of the subscription by which orders learn of parcels.
    pub async fn of_subscription(shop: Server, halt: Halt) -> Self {
        shop.shelve("A", 255, 10).await;
        let order = shop.order(&[("A", 1)], "tok_ok").await.expect(201);
        let snare = Snare::set(&shop, "SELECT FROM orders.order_states FOR UPDATE").await;
        shop.dispatch(&order, "ship").await.expect(200);
        snare.catches(&shop).await;
        // Only now, or it might have won the event itself.
        let survivor = shop.replica().started().await;
        Self { halted: snare.spring(shop, halt).await, survivor, order, status: "shipped" }
    }

    pub async fn completes(&self) {
        self.survivor.order_becomes(&self.order, self.status).await;
    }
}

/// Row locks that keep a replica waiting in its transaction.
struct Snare(PgConnection);

impl Snare {
    async fn set(shop: &Server, lock: &'static str) -> Self {
        let mut connection = shop.database().connect().await;
        for statement in ["BEGIN", lock] {
            sqlx::raw_sql(statement).execute(&mut connection).await.unwrap();
        }
        Self(connection)
    }

    async fn catches(&self, shop: &Server) {
        eventually("the replica waits for the rows", async || shop.database().waits_for_a_lock().await).await;
    }

    /// The rows go to the replica just as it can no longer use them.
    async fn spring(self, mut shop: Server, halt: Halt) -> Server {
        match halt {
            Halt::Kill => shop.kill(),
            Halt::Freeze => shop.signal("STOP"),
        }
        self.0.close().await.unwrap();
        shop
    }
}
