//! Changes to an order that come from outside its checkout: from a person, or from an event.

use std::collections::BTreeSet;
use std::mem::take;
use std::sync::Arc;

use banyan_platform::Result;
use banyan_platform::db::{Tx, column};
use banyan_platform::saga::Sagas;
use banyan_types::OrderId;

use super::reading::read;
use super::store::hold;
use super::{Aggregate, Store};
use crate::checkout::CheckoutSaga;

#[derive(Clone)]
pub(crate) struct Desk {
    pub store: Store,
    pub sagas: Arc<Sagas<CheckoutSaga>>,
}

impl Desk {
    /// Lets `change` work on each order, and returns them as they then stand. Only those that change
    /// are locked, and one that was saved before that is read and changed again. A checkout that is
    /// running meanwhile loses its next save, and goes on from the new state.
    pub(crate) async fn revise(
        &self,
        tx: &mut Tx,
        ids: &[OrderId],
        mut change: impl FnMut(&mut Aggregate) -> Result<()>,
    ) -> Result<Vec<Aggregate>> {
        let (mut ids, mut revised) = (Vec::from_iter(BTreeSet::from_iter(ids).into_iter().copied()), Vec::new());
        while !ids.is_empty() {
            let mut changed = Vec::new();
            for before in read(tx.conn(), &take(&mut ids)).await? {
                let mut order = before.clone();
                change(&mut order)?;
                if order == before { &mut revised } else { &mut changed }.push(order);
            }
            if changed.iter().any(|order| order.checkout.is_some()) {
                let sagas = Arc::clone(&self.sagas);
                tx.after_commit(move || sagas.hurry());
            }
            hold(tx, &column(&changed, |it| it.order.id)).await?;
            for (is_saved, order) in self.store.update(tx, &changed).await?.into_iter().zip(changed) {
                if is_saved { revised.push(order.saved()) } else { ids.push(order.order.id) }
            }
        }
        Ok(revised)
    }
}
