//! Holds orders, stock, payments and shipments against each other. It has no data of its own and
//! reads only through module APIs, so it works wherever the modules run.

mod pages;
mod rules;

use std::sync::Arc;
use std::time::Duration;

use banyan_orders_api::OrdersApi;
use banyan_payments_api::PaymentsApi;
use banyan_platform::api::{Answers, Scan, only};
use banyan_platform::{Error, Result, Trace, deadline};
use banyan_types::OrderId;
use banyan_warehouse_api::{Miscount, WarehouseApi};
use tokio::try_join;

use crate::pages::Pages;
use crate::rules::Entry;

/// The modules are read at different moments and hear of each other by events, so under traffic an
/// order may disagree for a while. It is read again after each of these pauses before it is named.
const SECOND_LOOKS: [u64; 4] = [0, 1, 2, 4];
const STOCK_CHECK_TIME: Duration = Duration::from_secs(600);

pub struct Audit {
    pub orders: Arc<dyn OrdersApi>,
    pub warehouse: Arc<dyn WarehouseApi>,
    pub payments: Arc<dyn PaymentsApi>,
}

#[derive(Debug, Default)]
pub struct Report {
    pub orders: u64,
    /// Those whose saga is still running, of which little can be said yet.
    pub in_flight: u64,
    /// Each order that disagrees, and how.
    pub disagreements: Vec<(OrderId, String)>,
    pub miscounts: Vec<Miscount>,
}

impl Report {
    pub fn is_clean(&self) -> bool {
        self.disagreements.is_empty() && self.miscounts.is_empty()
    }
}

impl Audit {
    /// An error means that it is not known whether the books agree.
    pub async fn run(&self) -> Result<Report> {
        let (mut report, miscounts) = try_join!(self.read_all(), self.miscounts())?;
        for seconds in SECOND_LOOKS {
            if !report.disagreements.is_empty() {
                tokio::time::sleep(Duration::from_secs(seconds)).await;
                report.disagreements = self.read_again(&report.disagreements).await?;
            }
        }
        Ok(Report { miscounts, ..report })
    }

    /// Walks the three books side by side, a page of each at a time.
    async fn read_all(&self) -> Result<Report> {
        let mut orders = Pages::new(|batch| self.orders.list(batch), |order| order.id);
        let mut holdings = Pages::new(|batch| self.warehouse.holdings(batch), |holding| holding.order_id);
        let mut payments = Pages::new(|batch| self.payments.payments(batch), |payment| payment.order_id);
        let mut report = Report::default();
        loop {
            let heads: [_; 3] = try_join!(orders.next_id(), holdings.next_id(), payments.next_id())?.into();
            let Some(id) = heads.into_iter().flatten().min() else { return Ok(report) };
            let entry = Entry { order: orders.take(id), holding: holdings.take(id), payment: payments.take(id) };
            report.orders += u64::from(entry.order.is_some());
            report.in_flight += u64::from(entry.is_in_flight());
            report.disagreements.extend(entry.disagreement().map(|how| (id, how)));
        }
    }

    async fn read_again(&self, suspects: &[(OrderId, String)]) -> Result<Vec<(OrderId, String)>> {
        let mut still = Vec::new();
        for suspects in suspects.chunks(200) {
            let just_before = |id: OrderId| OrderId(uuid::Uuid::from_u128(id.0.as_u128().saturating_sub(1)));
            let scan = |(id, _): &(OrderId, _)| Trace::start().with(Scan { after: Some(just_before(*id)), limit: 1 });
            let scans = || suspects.iter().map(scan).collect();
            let (orders, holdings, payments) = tokio::join!(
                self.orders.list(scans()),
                self.warehouse.holdings(scans()),
                self.payments.payments(scans())
            );
            let found = firsts(orders)?.into_iter().zip(firsts(holdings)?).zip(firsts(payments)?);
            for (&(id, _), ((order, holding), payment)) in suspects.iter().zip(found) {
                let entry = Entry {
                    order: order.filter(|order| order.id == id),
                    holding: holding.filter(|holding| holding.order_id == id),
                    payment: payment.filter(|payment| payment.order_id == id),
                };
                still.extend(entry.disagreement().map(|how| (id, how)));
            }
        }
        Ok(still)
    }

    async fn miscounts(&self) -> Result<Vec<Miscount>> {
        let mut all: Vec<Miscount> = Vec::new();
        loop {
            let scan = Scan { after: all.last().map(|last| last.sku.clone()), limit: 5_000 };
            let answers =
                deadline::within(STOCK_CHECK_TIME, self.warehouse.miscounts(vec![Trace::start().with(scan)])).await;
            let page = only(answers.ok_or_else(|| Error::timed_out("warehouse"))?).done()?;
            if page.is_empty() {
                return Ok(all);
            }
            all.extend(page);
        }
    }
}

fn firsts<T>(pages: Answers<Vec<T>>) -> Result<Vec<Option<T>>> {
    pages.into_iter().map(|page| Ok(page.done()?.into_iter().next())).collect()
}
