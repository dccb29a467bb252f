//! What the warehouse and payments must show for an order in each status.

use banyan_orders_api::{Order, OrderStatus};
use banyan_payments_api::{Payment, PaymentStatus};
use banyan_warehouse_api::{Holding, Item, ShipmentStatus, units_by_sku};

/// All that the three modules have under one order id.
pub(crate) struct Entry {
    pub order: Option<Order>,
    pub holding: Option<Holding>,
    pub payment: Option<Payment>,
}

impl Entry {
    pub(crate) fn is_in_flight(&self) -> bool {
        use OrderStatus::{Cancelling, Pending, RequiresAction};
        self.order.as_ref().is_some_and(|order| matches!(order.status, Pending | RequiresAction | Cancelling))
    }

    pub(crate) fn disagreement(&self) -> Option<String> {
        let status = self.order.as_ref().map(|order| order.status);
        let shipment = match status {
            _ if self.is_in_flight() => return None,
            Some(OrderStatus::Confirmed) => Some(ShipmentStatus::Pending),
            Some(OrderStatus::Shipped) => Some(ShipmentStatus::Shipped),
            Some(OrderStatus::Delivered) => Some(ShipmentStatus::Delivered),
            _ => None,
        };
        let sold = self.order.as_ref().filter(|_| shipment.is_some());
        let paid = sold.filter(|order| !order.settled_by_staff);
        let money = paid.map_or_else(|| self.money_kept(), |order| self.money_wrong(order));
        let faults: Vec<_> =
            [self.stock_wrong(sold), self.shipment_wrong(shipment), money].into_iter().flatten().collect();
        let subject = || status.map_or("there is no such order".to_owned(), |status| format!("it is {status}"));
        (!faults.is_empty()).then(|| format!("{}, but {}", subject(), faults.join(", and ")))
    }

    fn stock_wrong(&self, sold: Option<&Order>) -> Option<String> {
        let lines = sold.iter().flat_map(|order| order.lines.iter());
        let ordered: Vec<_> = lines.map(|line| Item { sku: line.sku.clone(), quantity: line.quantity }).collect();
        let (due, held) =
            (units_by_sku(&ordered), units_by_sku(self.holding.iter().flat_map(|holding| &holding.items)));
        let sku = due.keys().chain(held.keys()).find(|sku| due.get(*sku) != held.get(*sku))?;
        let [due, held] = [&due, &held].map(|units| units.get(sku).copied().unwrap_or(0));
        Some(format!("the warehouse has {held} of {sku:?} for it where {due} are due", sku = &***sku))
    }

    fn shipment_wrong(&self, due: Option<ShipmentStatus>) -> Option<String> {
        match self.holding.as_ref().and_then(|holding| holding.shipment) {
            found if found.filter(|status| *status != ShipmentStatus::Cancelled) == due => None,
            Some(status) => Some(format!("its shipment is {status}")),
            None => Some("it has no shipment".to_owned()),
        }
    }

    fn money_kept(&self) -> Option<String> {
        let Payment { status, captured, refunded, .. } = self.payment.as_ref()?;
        match status {
            PaymentStatus::Pending | PaymentStatus::RequiresAction | PaymentStatus::Authorized => {
                Some(format!("its payment is {status}"))
            }
            _ => (captured != refunded).then(|| format!("{captured} was taken and {refunded} given back")),
        }
    }

    /// What staff have refunded by themselves is their decision, and no order need account for it.
    fn money_wrong(&self, order: &Order) -> Option<String> {
        let Some(payment) = &self.payment else {
            return (!order.total.is_zero()).then(|| format!("it has no payment for its {}", order.total));
        };
        let is_held = payment.status == PaymentStatus::Authorized && order.status == OrderStatus::Confirmed;
        let taken = if is_held { payment.amount } else { payment.captured };
        if taken != order.total {
            return Some(format!("{taken} was taken where {} is due", order.total));
        }
        let for_returns = payment.refunded.minus(payment.refunded_by_staff);
        (for_returns != Ok(order.refunded)).then(|| {
            let (all, by_staff) = (payment.refunded, payment.refunded_by_staff);
            format!("{all} was given back ({by_staff} by staff) where its returns come to {}", order.refunded)
        })
    }
}
