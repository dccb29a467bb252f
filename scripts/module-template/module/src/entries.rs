//! One entry for each confirmed order.

use std::collections::HashMap;

use banyan_{{name}}_api::{ENTRY_RECORDED, Entry};
use banyan_orders_api::Order;
use banyan_platform::Result;
use banyan_platform::db::{Db, Tx, column};
use banyan_platform::events::{Change, Delivery};
use banyan_types::OrderId;

/// What goes through `tx`, rows and events alike, happens exactly once.
pub(crate) async fn record(_: &(), tx: &mut Tx, events: Vec<Delivery<Change<Order>>>) -> Result<()> {
    let entries = column(&events, |event| Entry { order_id: event.data.state.id, confirmed_at: event.time });
    sqlx::query!(
        "INSERT INTO entries (order_id, confirmed_at) SELECT unnest($1::uuid[]), unnest($2::timestamptz[])",
        &column(&entries, |entry| entry.order_id.0),
        &column(&entries, |entry| entry.confirmed_at),
    )
    .execute(tx.conn())
    .await?;
    for (event, entry) in events.iter().zip(&entries) {
        tx.publish(event.trace, ENTRY_RECORDED, entry);
    }
    Ok(())
}

/// One result for each order, in the order asked.
pub(crate) async fn find(db: &Db, orders: &[OrderId]) -> Result<Vec<Option<Entry>>> {
    let query = sqlx::query_as!(
        Entry,
        r#"SELECT order_id AS "order_id: OrderId", confirmed_at FROM entries WHERE order_id = ANY($1)"#,
        &column(orders, |order| order.0),
    );
    let found: HashMap<_, _> = query.fetch_all(db).await?.into_iter().map(|entry| (entry.order_id, entry)).collect();
    Ok(column(orders, |order| found.get(order).cloned()))
}
