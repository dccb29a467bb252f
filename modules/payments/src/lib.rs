//! Payments: takes an order's money through a gateway, at most once, and gives it back.
//! It knows no other module.

mod cashier;
mod gateway;
mod intent;
mod ledger;
mod routes;
mod store;

use std::sync::Arc;

use banyan_payments_api::{EVENTS, PaymentsApi};
use banyan_platform::http::Access;
use banyan_platform::{Module, Wiring};

use crate::cashier::Cashier;

pub const MODULE: Module = Module { name: "payments", migrations: &banyan_migrations::PAYMENTS, wire };

fn wire(wiring: &mut Wiring) -> anyhow::Result<()> {
    let gateway = gateway::choose(&wiring.settings()?, wiring.exposed())?;
    wiring.publishes(EVENTS);
    wiring.routes(Access::Staff, routes::staff().with_state(wiring.db()));
    wiring.serves::<dyn PaymentsApi>(Arc::new(Cashier::new(wiring.db(), gateway, wiring.tasks())));
    Ok(())
}
