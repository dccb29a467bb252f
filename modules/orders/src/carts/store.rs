//! The `carts` table. A cart that has expired is never read, whether or not it has been dropped yet.

use std::collections::HashMap;

use banyan_platform::db::{Db, Tx, column, json};
use banyan_platform::{Error, Result, now};
use banyan_types::{CustomerId, OrderId};
use sqlx::PgExecutor;

use super::{Cart, CartClaim, CartId};

/// Newest first.
pub(super) async fn find(db: impl PgExecutor<'_>, ids: &[CartId]) -> Result<Vec<Cart>> {
    let rows = sqlx::query!(
        r#"SELECT *, EXISTS (SELECT FROM order_states WHERE id = carts.order_id AND status = 'rejected') AS "is_reopened!"
           FROM carts WHERE id = ANY($1) ORDER BY id DESC"#,
        ids as _
    );
    let live = rows.fetch_all(db).await?.into_iter().filter(|row| row.expires_at > now());
    let carts = live.map(|row| Cart {
        id: row.id,
        customer_id: row.customer_id,
        currency: row.currency,
        lines: row.lines.0,
        order_id: row.order_id.filter(|_| !row.is_reopened),
        expires_at: row.expires_at,
        version: row.version,
    });
    Ok(carts.collect())
}

/// Reads after locking, in a statement of its own, so that what is joined to a cart is as new as the cart.
pub(super) async fn lock(tx: &mut Tx, ids: &[CartId]) -> Result<Vec<Cart>> {
    sqlx::query!("SELECT FROM carts WHERE id = ANY($1) ORDER BY id FOR UPDATE", ids as _).execute(tx.conn()).await?;
    find(tx.conn(), ids).await
}

pub(super) async fn list(db: &Db, customer: &CustomerId, before: CartId, limit: i64) -> Result<Vec<Cart>> {
    let ids = sqlx::query_scalar!(
        "SELECT id FROM carts WHERE customer_id >= $1 AND (customer_id, id) < ($1, $2) AND expires_at > $4
         ORDER BY customer_id DESC, id DESC LIMIT $3",
        customer as _,
        before.0,
        limit,
        now()
    );
    find(db, &ids.fetch_all(db).await?).await
}

/// False if there is a live cart with its id.
pub(super) async fn insert(db: &Db, cart: &Cart) -> Result<bool> {
    let inserted = sqlx::query!(
        "INSERT INTO carts AS stored (id, version, expires_at, currency, customer_id, lines) VALUES ($1, $2, $3, $4, $5, $6::text::json)
         ON CONFLICT (id) DO UPDATE SET (order_id, version, expires_at, currency, lines) = (NULL, $2, $3, $4, excluded.lines)
         WHERE stored.expires_at <= $7",
        cart.id.0,
        cart.version,
        cart.expires_at,
        cart.currency as _,
        cart.customer_id as _,
        json(&cart.lines),
        now(),
    );
    Ok(inserted.execute(db).await?.rows_affected() == 1)
}

pub(super) async fn update(tx: &mut Tx, cart: &Cart) -> Result<()> {
    sqlx::query!(
        "UPDATE carts SET (version, expires_at, lines) = ($2, $3, $4::text::json) WHERE id = $1",
        cart.id.0,
        cart.version,
        cart.expires_at,
        json(&cart.lines),
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

pub(super) async fn delete(tx: &mut Tx, id: CartId) -> Result<()> {
    sqlx::query!("DELETE FROM carts WHERE id = $1", id.0).execute(tx.conn()).await?;
    Ok(())
}

pub(crate) async fn drop_all_of(tx: &mut Tx, customer: &CustomerId) -> Result<()> {
    sqlx::query!("DELETE FROM carts WHERE customer_id = $1", customer as _).execute(tx.conn()).await?;
    Ok(())
}

pub(crate) async fn drop_expired(db: Db) -> Result<()> {
    loop {
        let dropped = sqlx::query!(
            "DELETE FROM carts WHERE id IN (SELECT id FROM carts WHERE expires_at <= $1 LIMIT 1000 FOR UPDATE SKIP LOCKED)",
            now()
        );
        if dropped.execute(&db).await?.rows_affected() == 0 {
            return Ok(());
        }
    }
}

/// Carts that are locked, so that each is checked out once.
pub(crate) struct Locked {
    carts: HashMap<CartId, Cart>,
    checked_out: Vec<(CartId, OrderId)>,
}

impl Locked {
    pub(crate) async fn take(tx: &mut Tx, ids: Vec<CartId>) -> Result<Self> {
        let carts = if ids.is_empty() { Vec::new() } else { lock(tx, &ids).await? };
        Ok(Self { carts: carts.into_iter().map(|cart| (cart.id, cart)).collect(), checked_out: Vec::new() })
    }

    pub(crate) fn check_out(&mut self, claim: &CartClaim, order: OrderId) -> Result<()> {
        self.carts.get_mut(&claim.id).ok_or_else(|| Error::not_found("cart"))?.check_out(claim, order)?;
        self.checked_out.push((claim.id, order));
        Ok(())
    }

    /// They are kept for at least a week, so that one whose order is rejected can be used again.
    pub(crate) async fn save(self, tx: &mut Tx) -> Result<()> {
        if !self.checked_out.is_empty() {
            sqlx::query!(
                "UPDATE carts SET (order_id, version, expires_at) = (new.order_id, version + 1, greatest(expires_at, now() + '7 days'))
                 FROM (SELECT unnest($1::uuid[]), unnest($2::uuid[])) AS new (id, order_id) WHERE carts.id = new.id",
                &column(&self.checked_out, |(cart, _)| cart.0),
                &column(&self.checked_out, |(_, order)| order.0),
            )
            .execute(tx.conn())
            .await?;
        }
        Ok(())
    }
}
