//! The ways into the orders. A row comparison can only be served by the index that fits it,
//! whatever the statistics say.

use banyan_orders_api::{Email, OrderNumber, OrderStatus};
use banyan_platform::Result;
use banyan_platform::db::Db;
use banyan_types::{CustomerId, OrderId, Sku};
use sqlx::query_scalar;

use super::{Ids, skus};

pub(super) enum Index<'a> {
    Id,
    /// Give it the range of the number's second.
    Number(OrderNumber),
    Status(OrderStatus),
    Customer(&'a CustomerId),
    Email(&'a Email),
    Sku(&'a Sku),
}

impl Index<'_> {
    /// The newest candidates in the range, newest first. Only none means that there are no more.
    pub(super) async fn newest(&self, db: &Db, range: Ids, limit: i64) -> Result<Vec<OrderId>> {
        let (from, before) = (range.from.0, range.before.0);
        let query = match *self {
            // The one search that reads many rows.
            Self::Sku(sku) => return skus::newest(&db.replica(), sku, range, limit).await,
            Self::Id => query_scalar!(
                r#"SELECT id AS "id!: OrderId" FROM order_ids WHERE id >= $1 AND id < $2 ORDER BY id DESC LIMIT $3"#,
                from,
                before,
                limit
            ),
            Self::Number(number) => query_scalar!(
                r#"SELECT id AS "id!: OrderId" FROM order_ids WHERE id >= $1 AND id < $2 AND right(id::text, 4) = $4
                   ORDER BY id DESC LIMIT $3"#,
                from,
                before,
                limit,
                number.id_ending()
            ),
            Self::Status(OrderStatus::Pending) => query_scalar!(
                r#"WITH pending AS MATERIALIZED (SELECT id FROM running_checkouts WHERE status = 'pending')
                   SELECT DISTINCT id AS "id!: OrderId" FROM pending WHERE id < $1 ORDER BY id DESC LIMIT $2"#,
                before,
                limit
            ),
            Self::Status(status) => query_scalar!(
                "SELECT id FROM order_states WHERE filed_under >= $3 AND (filed_under, id) < ($3, $1) AND status = $3
                 ORDER BY filed_under DESC, id DESC LIMIT $2",
                before,
                limit,
                status as _
            ),
            Self::Customer(customer) => query_scalar!(
                r#"SELECT id AS "id!: OrderId" FROM order_ids WHERE customer_id >= $3 AND (customer_id, id) < ($3, $1)
                   ORDER BY customer_id DESC, id DESC LIMIT $2"#,
                before,
                limit,
                customer as _
            ),
            Self::Email(email) => query_scalar!(
                "SELECT id FROM orders WHERE email IS NOT NULL AND lower(email) >= $3 AND (lower(email), id) < ($3, $1)
                 ORDER BY lower(email) DESC, id DESC LIMIT $2",
                before,
                limit,
                email.to_ascii_lowercase()
            ),
        };
        // Postgres would filter by a row comparison for the lower bound, but not stop at it.
        Ok(query.fetch_all(db).await?.into_iter().take_while(|id| *id >= range.from).collect())
    }
}
