use std::time::Duration;

use async_trait::async_trait;
use banyan_platform::Result;
use banyan_types::{Money, OrderId, PaymentToken};

use super::{Gateway, Report};

/// Moves no money: the token says what happens.
pub(super) struct Sandbox;

#[async_trait]
impl Gateway for Sandbox {
    async fn charge(&self, _: OrderId, _: Money, token: &PaymentToken) -> Result<Report> {
        let reference = "sandbox".to_owned();
        Ok(match token.expose() {
            "tok_ok" => Report::Captured { reference },
            "tok_slow" => {
                tokio::time::sleep(Duration::from_secs(5)).await;
                Report::Captured { reference }
            }
            // A buyer who is sent to 3-D Secure and never comes back.
            "tok_abandoned" => Report::RequiresAction { reference, action: "sandbox".to_owned() },
            _ => Report::Declined,
        })
    }

    async fn cancel(&self, _: OrderId, _: &str) -> Result<Report> {
        Ok(Report::Cancelled)
    }

    async fn refund(&self, _: OrderId, _: &str, _: Money) -> Result<Report> {
        Ok(Report::Refunded)
    }
}
