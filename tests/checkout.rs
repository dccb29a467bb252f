//! Every way in which an order can end.

use crate::shop;

#[tokio::test]
async fn a_paid_order_is_confirmed() {
    let shop = shop().await;
    shop.shelve("A", 255, 5).await;
    let order = shop.order(&[("A", 2)], "tok_ok").await.expect(201);
    assert_eq!((order["status"].as_str(), order["total"]["amount"].as_i64()), (Some("confirmed"), Some(510)));
    assert_eq!(shop.balance(&[]).await["confirmed"], 1);
}
