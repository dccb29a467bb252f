//! What a module in its own process adds to the time of one checkout and of one read.

use banyan_testkit::product_path;

use crate::lab::Lab;
use crate::load::{self, Get, Pace};
use crate::report::Row;
use crate::shop::{Basket, Shop};

const ALONE: Pace = Pace::Closed(1);

pub(super) async fn run(lab: &Lab) -> Vec<Row> {
    let mut shop = Shop::open(lab, Shop::USUAL_PRODUCTS).await;
    let products = Get((0..Shop::USUAL_PRODUCTS).map(|n| product_path(&format!("S{n}"))).collect());
    let time = lab.duration() / 2;
    let checkout = async |shop: &Shop| shop.sell(Basket::USUAL, ALONE, time).await.milliseconds(50);
    let read = async |shop: &Shop| load::run(shop.server.url(), &products, ALONE, time).await.milliseconds(50);

    let (local_read, local_checkout) = (read(&shop).await, checkout(&shop).await);
    shop.extract(&["payments"]).await;
    let remote_checkout = checkout(&shop).await;
    shop.extract(&["catalog"]).await;
    let remote_read = read(&shop).await;
    shop.close().await;
    vec![
        added("Added to a checkout by remote payments, median", local_checkout, remote_checkout),
        added("Added to a product read by a remote catalog, median", local_read, remote_read),
    ]
}

fn added(measure: &str, local: f64, remote: f64) -> Row {
    Row::new(measure, remote - local, "ms").note(format!("{remote:.2} ms against {local:.2} ms"))
}
