//! Reads, beside the cheapest route that there is.

use banyan_testkit::product_path;

use crate::lab::Lab;
use crate::load::{self, Get};
use crate::report::Row;
use crate::shop::CROWD;

pub(super) async fn run(lab: &Lab) -> Vec<Row> {
    let server = lab.server().await;
    let rate = async |paths| load::run(server.url(), &Get(paths), CROWD, lab.duration()).await.rate();
    let (health, mut rows) = (rate(vec!["/healthz".to_owned()]).await, Vec::new());
    for products in [1_000, 20_000] {
        let paths = server.shelve_many(products).await.iter().map(|sku| product_path(sku)).collect();
        let measure = format!("Catalog read among {products} SKUs, against `/healthz`");
        rows.push(Row::ratio(measure, rate(paths).await, health).at_least(0.4));
    }
    rows
}
