//! Payments: takes an order's money through a gateway, at most once, and gives it back.
//! It knows no other module.

mod api;
mod cashier;
mod gateway;
mod intent;
mod ledger;
mod refunds;
mod routes;
mod settings;
mod store;

use std::sync::Arc;

use anyhow::bail;
use banyan_payments_api::{EVENTS, PaymentsApi};
use banyan_platform::http::Access;
use banyan_platform::{Module, Wiring};

use crate::cashier::Cashier;
use crate::gateway::Sandbox;
use crate::settings::{Choice, Settings};

pub const MODULE: Module = Module { name: "payments", migrations: &banyan_migrations::PAYMENTS, wire };

fn wire(wiring: &mut Wiring) -> anyhow::Result<()> {
    let settings: Settings = wiring.settings()?;
    let gateway = match settings.gateway {
        None if wiring.exposed() => bail!(
            "payments.gateway: other machines can reach this server, and the default gateway confirms orders \
             without taking money; if that is what you want, set payments.gateway = \"sandbox\""
        ),
        None | Some(Choice::Sandbox) => Arc::new(Sandbox(settings.capture)),
    };
    let cashier = Cashier::new(wiring.db(), gateway, wiring.tasks());
    wiring.publishes(EVENTS);
    wiring.routes(Access::Staff, routes::staff().with_state(cashier.clone()));
    wiring.serves::<dyn PaymentsApi>(Arc::new(cashier));
    Ok(())
}
