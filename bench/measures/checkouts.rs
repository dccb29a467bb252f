//! Whole checkouts a second, from the request to `confirmed`.

use crate::baselines::{BATCHED_SAGA, NO_BOUNDARIES, TEXTBOOK_SAGA};
use crate::lab::Lab;
use crate::load::Outcome;
use crate::report::Row;
use crate::shop::{Basket, CROWD, Shop};

pub(super) async fn against_baselines(lab: &Lab) -> Vec<Row> {
    let sold = rush(lab, Shop::USUAL_PRODUCTS, Basket::USUAL, &[]).await;
    let mut rows = vec![Row::new("Whole checkouts", sold.rate(), "orders/s").note(sold.spread())];
    for (baseline, goal) in [(NO_BOUNDARIES, Some(2.0)), (TEXTBOOK_SAGA, Some(3.0)), (BATCHED_SAGA, None)] {
        let row = Row::ratio(format!("Checkouts against `{}`", baseline.name), sold.rate(), baseline.rate(lab).await);
        rows.push(goal.into_iter().fold(row, Row::at_least));
    }
    rows
}

/// How much of the rate a flash sale keeps, and how much an extraction.
pub(super) async fn spread(lab: &Lab) -> Vec<Row> {
    let rate = async |basket, remote| rush(lab, Shop::USUAL_PRODUCTS, basket, remote).await.rate();
    let (usual, mut rows) = (rate(Basket::USUAL, &[]).await, Vec::new());
    for (case, basket, remote, goal) in [
        ("one SKU in every order", Basket { hot: true, ..Basket::USUAL }, &[][..], 0.9),
        ("payments remote", Basket::USUAL, &["payments"], 0.8),
        ("all four modules remote", Basket::USUAL, &["catalog", "warehouse", "payments", "orders"], 0.6),
    ] {
        rows.push(Row::ratio(format!("Checkouts with {case}"), rate(basket, remote).await, usual).at_least(goal));
    }
    rows
}

pub(super) async fn sizes(lab: &Lab) -> Vec<Row> {
    let mut rows = Vec::new();
    for (lines, products) in [(1, 100), (3, 20_000), (20, 4_000)] {
        let sold = rush(lab, products, Basket::of(lines), &[]).await;
        let measure = format!("Checkouts of {lines} out of {products} products");
        rows.push(Row::new(measure, sold.rate(), "orders/s").note(sold.spread()));
    }
    rows
}

pub(super) async fn rush(lab: &Lab, products: u32, basket: Basket, remote: &[&str]) -> Outcome {
    let mut shop = Shop::open(lab, products).await;
    shop.extract(remote).await;
    let sold = shop.sell(basket, CROWD, lab.duration()).await;
    shop.close().await;
    sold
}
