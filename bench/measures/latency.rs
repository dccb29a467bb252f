//! How long a buyer waits for `confirmed`.

use crate::lab::Lab;
use crate::load::Pace;
use crate::report::Row;
use crate::shop::{Basket, Shop};

const ALONE: Pace = Pace::Closed(1);

pub(super) async fn run(lab: &Lab) -> Vec<Row> {
    let shop = Shop::open(lab, Shop::USUAL_PRODUCTS).await;
    let alone = shop.sell(Basket::USUAL, ALONE, lab.duration()).await;
    let steady = shop.sell(Basket::USUAL, Pace::PerSecond(250), lab.duration()).await;
    shop.close().await;
    vec![
        Row::new("One checkout alone, median", alone.milliseconds(50), "ms").at_most(5.0).note(alone.spread()),
        Row::new("p99 at 250 orders/s", steady.milliseconds(99), "ms").at_most(20.0).note(steady.spread()),
    ]
}

pub(super) async fn large_orders(lab: &Lab) -> Vec<Row> {
    const LINES: u32 = 1_114;
    let shop = Shop::open(lab, 4 * LINES).await;
    let median = async |lines| shop.sell(Basket::of(lines), ALONE, lab.duration() / 3).await.milliseconds(50);
    let (quarter, whole, fourfold) = (median(LINES / 4).await, median(LINES).await, median(4 * LINES).await);
    shop.close().await;
    vec![
        Row::new(format!("An order of {LINES} lines, median"), whole, "ms").at_most(50.0),
        // Linear work gives 4, and quadratic work 16.
        Row::new("Its time with four times the lines", fourfold / whole, "×").at_most(5.0).note(format!(
            "{quarter:.1} ms for {} lines, {fourfold:.1} ms for {}",
            LINES / 4,
            4 * LINES
        )),
    ]
}
