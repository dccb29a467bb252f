//! The module by itself, on a real Postgres. The test plays orders.

use banyan_{{name}}::MODULE;
use banyan_{{name}}_api::{ENTRY_RECORDED, {{Name}}Api, NoSuchEntry};
use banyan_orders_api::{ORDER_CONFIRMED, Order, OrderStatus, OrdersApi};
use banyan_platform::Trace;
use banyan_platform::api::Answer::{Done, Refused};
use banyan_testkit::{Alone, fake, sample_order};
use banyan_types::OrderId;

#[tokio::test]
async fn a_confirmed_order_is_recorded() {
    let module = Alone::start(MODULE, &["orders"]).await;
    let order: Order = serde_json::from_value(sample_order("c1", 1250)).unwrap();
    module.inject_change(ORDER_CONFIRMED, &order).await;
    let [entry] = module.published(ENTRY_RECORDED).await.try_into().unwrap();
    assert_eq!(entry.order_id, order.id);

    let batch = [order.id, OrderId::generate()].map(|id| Trace::start().with(id)).into();
    assert_eq!(module.api::<dyn {{Name}}Api>().entries(batch).await, [Done(entry), Refused(NoSuchEntry {})]);

    let path = format!("/v1/{{name}}/entries/{}", order.id);
    fake!(module, OrdersApi::orders, move |_| Done(Order { status: OrderStatus::Shipped, ..order.clone() }));
    assert_eq!(module.get(&path).await.expect(200)["status"], "shipped");
    module.get(&path).anonymous().await.expect(401);
}
