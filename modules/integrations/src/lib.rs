//! Banyan's integrations module.

use banyan_platform::{Module, Wiring};

pub const MODULE: Module = Module { name: "integrations", migrations: &banyan_migrations::INTEGRATIONS, wire };

fn wire(_: &mut Wiring) -> anyhow::Result<()> {
    Ok(())
}
