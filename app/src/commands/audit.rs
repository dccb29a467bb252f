//! `banyan audit`

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use banyan_audit::Audit;
use banyan_platform::api::Peer;
use banyan_platform::db::Databases;
use banyan_platform::host::Placement;
use banyan_warehouse_api::Miscount;

use super::client::Target;
use crate::config::Source;
use crate::server::host_for;
use crate::state::{IfMissing, State};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    target: Target,
}

pub(crate) async fn run(source: Source, args: Args) -> anyhow::Result<ExitCode> {
    let config = source.load()?;
    let server = args.target.url(&config)?;
    let token = State { config: &config, if_missing: IfMissing::Fail }.service_token()?;
    // To this process every module is remote. The server passes calls on to those that it does not host.
    let host = host_for(&config, Databases::new(BTreeMap::new(), &config.postgres.role_prefix))?;
    for slot in host.slots() {
        slot.place(Placement::Remote(Arc::new(Peer::new(slot.module().name, &server, &token)?)));
    }
    let audit = Audit { orders: host.client()?, warehouse: host.client()?, payments: host.client()? };
    let report = audit.run().await.with_context(|| format!("cannot audit the shop at {server}"))?;

    for (order, how) in &report.disagreements {
        println!("Order {order}: {how}.");
    }
    for Miscount { sku, reserved, held } in &report.miscounts {
        println!("SKU {:?}: {reserved} are reserved, but orders hold {held}.", &**sku);
    }
    let verdict = match (report.disagreements.len(), report.miscounts.len()) {
        (0, 0) => "The books agree".to_owned(),
        (orders, skus) => format!("Orders that disagree: {orders}. SKUs that disagree: {skus}"),
    };
    println!("{verdict}. Orders read: {}, of which in flight: {}.", report.orders, report.in_flight);
    Ok(ExitCode::from(u8::from(!report.is_clean())))
}
