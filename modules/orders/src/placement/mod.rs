//! Placing an order: price it, then commit it with its idempotency key, its saga and its event.

mod keys;
mod request;
pub(crate) mod routes;

use std::sync::Arc;

use banyan_platform::batch::Batcher;
use banyan_platform::db::column;
use banyan_platform::span::{self, SpanKind};
use banyan_platform::{Error, Result, Traced};
use uuid::Uuid;

use self::keys::Earlier;
pub(crate) use self::keys::expire as expire_keys;
pub(crate) use self::request::{OrderRequest, Placement};
use crate::catalog::Catalog;
use crate::order::{Aggregate, Desk, Reply};
use crate::pricing::Snapshots;
use crate::settings::Settings;
use crate::{carts, discounts};

/// Where new orders come in.
pub(crate) struct Counter {
    desk: Desk,
    place: Batcher<Traced<Placement>, Result<Reply>>,
    recall: Batcher<Uuid, Option<Earlier>>,
}

impl Counter {
    pub(crate) fn new(desk: Desk, catalog: Arc<Catalog>, settings: Arc<Settings>) -> Self {
        let placer = Placer { desk: desk.clone(), catalog, settings };
        let place =
            Batcher::new(placer, Placer::place).weighing(|placement| placement.request.lines.len()).gathering(64);
        Self { place, recall: Batcher::new(desk.store.clone(), keys::recall), desk }
    }

    /// While checkouts are behind, only a repeat of an order that is already placed is answered.
    async fn place(&self, placement: Traced<Placement>) -> Result<Reply> {
        match self.desk.sagas.admit() {
            Ok(()) => self.place.submit(placement).await?,
            Err(busy) => placement.repeat(self.recall.submit(placement.key).await?.ok_or(busy)?),
        }
    }

    /// The order that this key has placed, if that was for the same request.
    pub(crate) async fn placed(&self, key: Uuid, fingerprint: Uuid) -> Result<Option<Reply>> {
        Ok(self.recall.submit(key).await?.filter(|it| it.fingerprint == fingerprint).map(|it| it.order))
    }
}

struct Placer {
    desk: Desk,
    catalog: Arc<Catalog>,
    settings: Arc<Settings>,
}

impl Placer {
    async fn place(&self, batch: &[Traced<Placement>]) -> Result<Vec<Result<Reply>>> {
        let mut batch = column(batch, |it| it.trace.with(&it.item));
        let _spans = span::enter_each(&mut batch, SpanKind::Internal, "orders.place");
        let wanted = batch.iter().flat_map(|it| it.request.lines.iter().map(|line| (&line.sku, it.trace))).collect();
        let snapshots = self.catalog.snapshots(wanted).await;
        let orders = self.commit(&batch, &snapshots).await?;
        let mut replies = column(&orders, |order| order.as_ref().map(Aggregate::reply).map_err(Clone::clone));
        self.desk.sagas.run(orders.into_iter().flatten().collect());

        // A key that is taken decides the reply, whatever has become of the prices or the cart since.
        let refused: Vec<_> = batch.iter().zip(&mut replies).filter(|(_, reply)| reply.is_err()).collect();
        match keys::recall(&self.desk.store, &column(&refused, |(it, _)| it.key)).await {
            Ok(earlier) => {
                let repeats = refused.into_iter().zip(earlier).filter_map(|(it, earlier)| Some((it, earlier?)));
                repeats.for_each(|((placement, reply), earlier)| *reply = placement.repeat(earlier));
            }
            Err(error) => refused.into_iter().for_each(|(_, reply)| *reply = Err(error.clone())),
        }
        Ok(replies)
    }

    /// Gives each new order, or why there is none. Discounts and carts cost a statement only where they are used.
    async fn commit(&self, batch: &[Traced<&Placement>], snapshots: &Snapshots) -> Result<Vec<Result<Aggregate>>> {
        let mut tx = self.desk.store.db.begin().await?;
        let codes = batch.iter().filter_map(|it| it.request.discount_code.as_ref()).collect();
        let mut discounts = discounts::Locked::take(&mut tx, codes).await?;
        let carts = batch.iter().filter_map(|it| Some(it.cart.as_ref()?.id)).collect();
        let mut carts = carts::Locked::take(&mut tx, carts).await?;

        let mut drafts = column(batch, |it| {
            let discount = it.request.discount_code.as_ref().map(|code| discounts.get(code)).transpose()?;
            it.draft(it.trace, snapshots, discount.as_deref(), self.settings.tariff())
        });
        let wanted = batch.iter().zip(&drafts).filter_map(|(it, draft)| Some((it.item, draft.as_ref().ok()?.order.id)));
        let wanted = wanted.collect();
        let keyed = keys::take(&mut tx, wanted).await?;

        // Only now is it known which are new, and so may use up a discount or a cart.
        let mut unused_keys = Vec::new();
        for (placement, draft) in batch.iter().zip(&mut drafts) {
            let Ok(order) = draft else { continue };
            if !keyed.contains(&order.order.id) {
                *draft = Err(Error::conflict("another request with this key is under way; send it again"));
            } else if let Err(refusal) = use_up(placement, order, &mut discounts, &mut carts) {
                unused_keys.push(placement.key);
                *draft = Err(refusal);
            }
        }
        keys::free(&mut tx, &unused_keys).await?;
        discounts.save(&mut tx).await?;
        carts.save(&mut tx).await?;
        let new: Vec<_> =
            batch.iter().zip(&drafts).filter_map(|(it, new)| Some((it.key, new.as_ref().ok()?))).collect();
        self.desk.store.insert(&mut tx, &new).await?;
        tx.commit().await?;
        Ok(drafts)
    }
}

/// Takes both the discount's use and the cart, or neither.
fn use_up(
    placement: &Placement,
    new: &Aggregate,
    discounts: &mut discounts::Locked,
    carts: &mut carts::Locked,
) -> Result<()> {
    let discount = new.order.discount_code.as_ref().map(|code| discounts.get(code)).transpose()?;
    discount.iter().try_for_each(|discount| discount.check_use_left())?;
    placement.cart.iter().try_for_each(|claim| carts.check_out(claim, new.order.id))?;
    discount.into_iter().for_each(|discount| discount.uses += 1);
    Ok(())
}
