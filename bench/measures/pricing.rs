//! How much of the checkout rate is left with tax, shipping and a discount code.

use serde_json::json;

use crate::lab::Lab;
use crate::report::Row;
use crate::shop::{Basket, CROWD, Shop};

pub(crate) async fn run(lab: &Lab) -> Vec<Row> {
    let plain = Shop::open(lab, Shop::USUAL_PRODUCTS).await;
    let usual = plain.sell(Basket::USUAL, CROWD, lab.duration()).await;
    plain.close().await;

    let mut shop = Shop::open(lab, Shop::USUAL_PRODUCTS).await;
    shop.server.configure(json!({"orders": {
        "tax": {"included_in": ["GBP"], "rates": [{"country": "GB", "percent": 20}]},
        "shipping": [{"method": "standard", "currency": "GBP", "price": 395, "per_kg": 100, "free_from": 2000}],
    }}));
    shop.server.stop().await;
    shop.server.start().await;
    let path = "/v1/orders/discounts/TEN";
    shop.server.put(path, json!({"percent": 10, "max_uses": 1_000_000_000})).await.expect(201);
    let priced = shop.sell(Basket { discount_code: Some("TEN"), ..Basket::USUAL }, CROWD, lab.duration()).await;
    assert_eq!(shop.server.get(path).await.expect(200)["uses"], priced.count());
    shop.close().await;

    let measure = "Checkouts with tax, shipping and one limited discount code";
    vec![Row::ratio(measure, priced.rate(), usual.rate()).at_least(0.9)]
}
