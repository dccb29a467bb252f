//! The outside world: files that come in and go out, webhooks and e-mail. It follows the other
//! modules' events and calls their APIs, and none of them knows of it.

mod imports;
mod spreadsheet;

use banyan_platform::{Module, Wiring};

pub const MODULE: Module = Module { name: "integrations", migrations: &banyan_migrations::INTEGRATIONS, wire };

fn wire(wiring: &mut Wiring) -> anyhow::Result<()> {
    imports::wire(wiring)
}
