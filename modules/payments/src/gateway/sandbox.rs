use std::time::Duration;

use async_trait::async_trait;
use banyan_platform::Result;
use banyan_types::{Money, OrderId, PaymentToken};

use super::{Capture, Errand, Gateway, RefundReport, Report, Standing};
use crate::refunds::RefundStatus;

const REFERENCE: &str = "sandbox";

/// Moves no money: the token says what happens.
pub(crate) struct Sandbox(pub Capture);

#[async_trait]
impl Gateway for Sandbox {
    async fn run(&self, _: OrderId, errand: Errand) -> Result<Report> {
        // A payment that another gateway made keeps its own reference, so these reports pass it by.
        let reference = REFERENCE.to_owned();
        Ok(match errand {
            Errand::Charge { amount, token, .. } => Report::of(reference, self.charge(amount, &token).await),
            Errand::Look { .. } => Report::about(reference),
            Errand::Capture { amount, .. } => Report::of(reference, Standing::Captured(amount)),
            Errand::Confirm { .. } | Errand::Cancel { .. } => Report::of(reference, Standing::Closed),
            Errand::Refund { id, amount, .. } => {
                let status = RefundStatus::Succeeded;
                let refund = RefundReport { id: Some(id), reference: reference.clone(), amount, status };
                Report { refunds: vec![refund], ..Report::about(reference) }
            }
        })
    }
}

impl Sandbox {
    pub(super) fn made(reference: &str) -> bool {
        reference == REFERENCE
    }

    async fn charge(&self, amount: Money, token: &PaymentToken) -> Standing {
        match token.expose() {
            "tok_ok" => {}
            "tok_slow" => tokio::time::sleep(Duration::from_secs(5)).await,
            // A buyer who is sent to 3-D Secure and never comes back.
            "tok_abandoned" => return Standing::RequiresAction("sandbox".to_owned()),
            _ => return Standing::Closed,
        }
        match self.0 {
            Capture::Checkout => Standing::Captured(amount),
            Capture::Shipment => Standing::Authorized,
        }
    }
}
