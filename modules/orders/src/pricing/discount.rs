//! What a discount code is worth.

use banyan_orders_api::DiscountCode;
use banyan_platform::{Error, Result, Time};
use banyan_types::Money;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::shares::{Percent, portion};

#[derive(Clone, Debug, Serialize, ToSchema)]
pub(crate) struct Discount {
    /// In capitals.
    pub code: DiscountCode,
    #[serde(flatten)]
    pub terms: Terms,
    /// Orders with this code that are neither rejected nor cancelled.
    pub uses: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = DiscountTerms)]
pub(crate) struct Terms {
    /// Give this or `amount`.
    percent: Option<Percent>,
    /// It never takes off more than the subtotal.
    amount: Option<Money>,
    minimum_subtotal: Option<Money>,
    #[schema(value_type = Option<String>, format = DateTime)]
    starts_at: Option<Time>,
    /// The first moment at which it is no longer good.
    #[schema(value_type = Option<String>, format = DateTime)]
    ends_at: Option<Time>,
    max_uses: Option<u32>,
}

impl Terms {
    pub(crate) fn check(&self) -> Result<()> {
        if self.percent.is_some() == self.amount.is_some() {
            Err(Error::invalid("percent", "give either this or `amount`"))
        } else if self.starts_at.zip(self.ends_at).is_some_and(|(start, end)| end <= start) {
            Err(Error::invalid("ends_at", "must be after `starts_at`"))
        } else if self.amount.zip(self.minimum_subtotal).is_some_and(|(a, b)| a.currency() != b.currency()) {
            Err(Error::invalid("minimum_subtotal", "must be in the currency of `amount`"))
        } else {
            Ok(())
        }
    }
}

impl Discount {
    pub(crate) fn refusal(why: impl std::fmt::Display) -> Error {
        Error::invalid("discount_code", why)
    }

    pub(crate) fn check_use_left(&self) -> Result<()> {
        let is_used_up = self.terms.max_uses.is_some_and(|most| self.uses >= most.into());
        if is_used_up { Err(Self::refusal("is used up")) } else { Ok(()) }
    }

    pub(super) fn off(&self, subtotal: Money, now: Time) -> Result<Money> {
        let Terms { percent, amount, minimum_subtotal, starts_at, ends_at, .. } = self.terms;
        self.check_use_left()?;
        if starts_at.is_some_and(|start| now < start) {
            return Err(Self::refusal("is not good yet"));
        }
        if ends_at.is_some_and(|end| now >= end) {
            return Err(Self::refusal("has expired"));
        }
        if let Some(other) = amount.or(minimum_subtotal).map(Money::currency).filter(|it| *it != subtotal.currency()) {
            return Err(Self::refusal(format!("is only for orders in {other}")));
        }
        if let Some(least) = minimum_subtotal.filter(|least| subtotal.amount() < least.amount()) {
            return Err(Self::refusal(format!("is only for orders of {least} or more")));
        }
        let off = match percent {
            Some(percent) => portion(subtotal.amount(), percent.millionths(), Percent::WHOLE),
            None => amount.map_or(0, Money::amount).min(subtotal.amount()),
        };
        Ok(Money::new(off, subtotal.currency())?)
    }
}
