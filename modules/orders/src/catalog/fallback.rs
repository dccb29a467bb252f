//! The offers that this process was given lately, for when the catalog cannot be reached.

use std::collections::HashMap;
use std::time::Duration;

use banyan_catalog_api::{Offer, Product};
use banyan_platform::Time;
use banyan_types::Sku;

const GOOD_FOR: Duration = Duration::from_secs(30 * 60);
const MOST_PRODUCTS: usize = 100_000;

#[derive(Default)]
pub(super) struct Fallback {
    /// Each with when the catalog last gave it.
    offers: HashMap<Sku, (Offer, Time)>,
    heard: Mark,
}

/// How much news of the catalog has been heard.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Mark(u64);

impl Fallback {
    pub(super) fn mark(&self) -> Mark {
        self.heard
    }

    /// A product is not taken in if there has been news since it was `asked` for, which may have been of it.
    pub(super) fn keep(&mut self, sku: &Sku, offer: &Offer, asked: Mark, now: Time) {
        if let Some((kept, at)) = self.offers.get_mut(sku) {
            *at = now;
            if kept.version < offer.version {
                *kept = offer.clone();
            }
        } else if asked == self.heard && self.offers.len() < MOST_PRODUCTS {
            self.offers.insert(sku.clone(), (offer.clone(), now));
        }
    }

    pub(super) fn recall(&self, sku: &Sku, now: Time) -> Option<Offer> {
        let (offer, _) = self.offers.get(sku).filter(|(_, at)| now < *at + GOOD_FOR)?;
        metrics::counter!("banyan_catalog_fallbacks_total").increment(1);
        Some(offer.clone())
    }

    pub(super) fn follow(&mut self, product: Product) {
        self.heard.0 += 1;
        match self.offers.get_mut(&product.sku).filter(|(kept, _)| kept.version < product.version) {
            Some((kept, _)) if product.active => *kept = product.into(),
            Some(_) => _ = self.offers.remove(&product.sku),
            None => {}
        }
    }

    pub(super) fn forget_all(&mut self) {
        self.heard.0 += 1;
        self.offers.clear();
    }

    pub(super) fn drop_expired(&mut self, now: Time) {
        self.offers.retain(|_, (_, at)| now < *at + GOOD_FOR);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    const START: Time = Time::UNIX_EPOCH;

    fn product(version: i64, active: bool) -> Product {
        from_value(json!({"sku": "A", "title": "A", "prices": [], "active": active, "version": version})).unwrap()
    }

    #[test]
    fn an_offer_is_good_for_30_minutes() {
        let (mut fallback, sku) = (Fallback::default(), product(1, true).sku);
        fallback.keep(&sku, &product(1, true).into(), fallback.mark(), START);
        let is_good = |seconds| fallback.recall(&sku, START + Duration::from_secs(seconds)).is_some();
        assert_eq!([1799, 1800].map(is_good), [true, false]);
    }

    #[test]
    fn a_slow_answer_never_undoes_an_event() {
        for (was_kept, stays_active, expected) in [(true, true, Some(2)), (true, false, None), (false, true, None)] {
            let (mut fallback, sku, old) = (Fallback::default(), product(1, true).sku, product(1, true).into());
            let asked = fallback.mark();
            if was_kept {
                fallback.keep(&sku, &old, asked, START);
            }
            fallback.follow(product(2, stays_active));
            fallback.keep(&sku, &old, asked, START);
            assert_eq!(fallback.recall(&sku, START).map(|offer| offer.version), expected);
        }
    }
}
