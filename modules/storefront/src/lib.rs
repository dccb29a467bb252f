//! Banyan's storefront module.

use banyan_platform::{Module, Wiring};

pub const MODULE: Module = Module { name: "storefront", migrations: &banyan_migrations::STOREFRONT, wire };

fn wire(_: &mut Wiring) -> anyhow::Result<()> {
    Ok(())
}
