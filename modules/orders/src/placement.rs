//! Placing an order: price it, then commit it with its idempotency key, its saga and its event.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use axum::http::StatusCode;
use banyan_platform::db::{Db, Tx, column};
use banyan_platform::http::{Caller, IdempotencyKey, digest};
use banyan_platform::{Error, Result, Traced, now};
use banyan_types::{Address, Currency, CustomerId, OrderId, PaymentToken};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::catalog::Catalog;
use crate::desk::Desk;
use crate::order::{Act, Aggregate, Reply};
use crate::pricing::{self, BasketLine, Snapshots};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct OrderRequest {
    /// Staff must give it. A customer's comes from their token.
    customer_id: Option<CustomerId>,
    currency: Currency,
    /// A SKU may stand on several.
    #[schema(min_items = 1, max_items = 10_000)]
    pub lines: Vec<BasketLine>,
    /// Not needed if the total is zero.
    payment_token: Option<PaymentToken>,
    shipping_address: Arc<Address>,
}

/// A request whose form is right.
pub(crate) struct Placement {
    pub request: OrderRequest,
    customer: CustomerId,
    by: Caller,
    key: Uuid,
    /// Of the parsed request, so that spacing and the order of fields do not count.
    fingerprint: Uuid,
}

impl Placement {
    pub(crate) fn new(request: OrderRequest, by: Caller, key: IdempotencyKey) -> Result<Self> {
        pricing::check_size(&request.lines)?;
        let customer = match (&by, &request.customer_id) {
            (Caller::Guest(_), _) => return Err(Error::new(StatusCode::FORBIDDEN, "guest checkout is off")),
            (Caller::Customer(own), Some(given)) if given != own => {
                return Err(Error::invalid("customer_id", "comes from your token; leave it out"));
            }
            (Caller::Customer(id), _) | (_, Some(id)) => id.clone(),
            (_, None) => return Err(Error::invalid("customer_id", "is required")),
        };
        Ok(Self { fingerprint: digest(&request), request, customer, by, key: key.0 })
    }
}

pub(crate) struct Placer {
    pub desk: Desk,
    pub catalog: Catalog,
}

impl Placer {
    pub(crate) async fn place(&self, batch: &[Traced<Placement>]) -> Result<Vec<Result<Reply>>> {
        let wanted = batch.iter().flat_map(|it| it.request.lines.iter().map(|line| (&line.sku, it.trace))).collect();
        let snapshots = self.catalog.snapshots(wanted).await;
        let drafts = column(batch, |placement| draft(placement, &snapshots));
        let placed = self.commit(batch, &drafts).await?;

        // A key that is taken decides the reply, whatever has become of the catalog since.
        let is_new = |draft: &Result<Aggregate>| draft.as_ref().is_ok_and(|draft| placed.contains(&draft.order.id));
        let others: Vec<_> =
            batch.iter().zip(&drafts).filter(|(_, draft)| !is_new(draft)).map(|(it, _)| it.key).collect();
        let earlier = self.earlier(&others).await;

        let mut new = Vec::with_capacity(placed.len());
        let reply = |(placement, draft): (&Traced<Placement>, Result<Aggregate>)| {
            if is_new(&draft) {
                let reply = draft.as_ref().map(Aggregate::reply).map_err(Clone::clone);
                new.extend(draft);
                return reply;
            }
            match earlier.as_ref().map_err(Clone::clone)?.get(&placement.key) {
                Some((fingerprint, reply)) if *fingerprint == placement.fingerprint => Ok(reply.clone()),
                Some(_) => Err(IdempotencyKey::reused()),
                None => Err(draft.err().unwrap_or_else(|| Error::conflict("the key has just expired; send it again"))),
            }
        };
        let replies = batch.iter().zip(drafts).map(reply).collect();
        self.desk.sagas.run(new);
        Ok(replies)
    }

    /// Returns the drafts whose keys were free.
    async fn commit(&self, batch: &[Traced<Placement>], drafts: &[Result<Aggregate>]) -> Result<HashSet<OrderId>> {
        let mut drafts: Vec<_> =
            batch.iter().zip(drafts).filter_map(|(it, draft)| Some((it, draft.as_ref().ok()?))).collect();
        if drafts.is_empty() {
            return Ok(HashSet::new());
        }
        let mut tx = self.desk.store.db.begin().await?;
        let placed = take_keys(&mut tx, drafts.clone()).await?;
        drafts.retain(|(_, draft)| placed.contains(&draft.order.id));
        self.desk.store.insert(&mut tx, &column(&drafts, |(_, draft)| *draft)).await?;
        tx.commit().await?;
        Ok(placed)
    }

    async fn earlier(&self, keys: &[Uuid]) -> Result<HashMap<Uuid, (Uuid, Reply)>> {
        if keys.is_empty() {
            return Ok(HashMap::new());
        }
        let taken = taken_keys(&self.desk.store.db, keys).await?;
        let orders = self.desk.store.find(&column(&taken, |taken| taken.order_id)).await?;
        let replies =
            taken.iter().zip(orders).filter_map(|(it, order)| Some((it.key, (it.fingerprint, order?.reply()))));
        Ok(replies.collect())
    }
}

fn draft(placement: &Traced<Placement>, snapshots: &Snapshots) -> Result<Aggregate> {
    let OrderRequest { currency, lines, payment_token, shipping_address, .. } = &placement.request;
    let priced = pricing::price(lines, *currency, snapshots)?;
    let token = payment_token.clone().filter(|_| !priced.total.is_zero());
    if token.is_none() && !priced.total.is_zero() {
        return Err(Error::invalid("payment_token", "is required"));
    }
    let act = Act { by: placement.by.to_string(), trace: placement.trace, at: now() };
    Ok(Aggregate::place(placement.customer.clone(), priced, Arc::clone(shipping_address), token, act))
}

/// Waits for another process that is placing an order under the same key.
async fn take_keys(tx: &mut Tx, mut drafts: Vec<(&Traced<Placement>, &Aggregate)>) -> Result<HashSet<OrderId>> {
    drafts.sort_by_key(|(placement, _)| placement.key);
    let taken = sqlx::query_scalar!(
        "INSERT INTO idempotency_keys (key, fingerprint, order_id)
         SELECT * FROM unnest($1::uuid[], $2::uuid[], $3::uuid[]) ON CONFLICT DO NOTHING RETURNING order_id",
        &column(&drafts, |(placement, _)| placement.key),
        &column(&drafts, |(placement, _)| placement.fingerprint),
        &column(&drafts, |(_, draft)| draft.order.id.0),
    );
    Ok(taken.fetch_all(tx.conn()).await?.into_iter().collect())
}

struct TakenKey {
    key: Uuid,
    fingerprint: Uuid,
    order_id: OrderId,
}

async fn taken_keys(db: &Db, keys: &[Uuid]) -> Result<Vec<TakenKey>> {
    Ok(sqlx::query_as!(TakenKey, "SELECT * FROM idempotency_keys WHERE key = ANY($1)", keys).fetch_all(db).await?)
}
