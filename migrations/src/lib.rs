//! Every module's SQL, one folder a module. A migration runs as the module's own role with only
//! its schema on the search path, so it names no schema and cannot reach another.

use sqlx::migrate;
use sqlx::migrate::Migrator;

/// The event log and subscription tables, which every schema has.
pub static PLATFORM: Migrator = migrate!("./platform");

pub static CATALOG: Migrator = migrate!("./catalog");
pub static ORDERS: Migrator = migrate!("./orders");
pub static PAYMENTS: Migrator = migrate!("./payments");
pub static WAREHOUSE: Migrator = migrate!("./warehouse");
pub static STOREFRONT: Migrator = migrate!("./storefront");
pub static INTEGRATIONS: Migrator = migrate!("./integrations");
