//! Card payments through Stripe's PaymentIntents.
//!
//! Stripe forgets an idempotency key after a day and replays a 500 under it until then, so nothing
//! here rests on keys alone. A PaymentIntent is made first, which moves no money, and confirmed only
//! once its id is stored; it can succeed once, and can always be asked how it ended. A refund carries
//! our id, and is sent only if the PaymentIntent's list does not hold it.

mod amounts;
mod client;
mod events;
mod objects;

use std::num::NonZeroU16;
use std::time::Duration;

use anyhow::ensure;
use async_trait::async_trait;
use banyan_platform::Result;
use banyan_types::{Money, OrderId, PaymentToken};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use url::Url;
use uuid::Uuid;

use self::client::{Client, Refusal};
pub(crate) use self::events::Event;
use self::objects::{IntentStatus, PaymentIntent, Refund};
use super::{Capture, Errand, Gateway, RefundReport, Report, Sandbox, Standing};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Settings {
    secret_key: SecretString,
    webhook_secret: Option<SecretString>,
    poll_seconds: Option<NonZeroU16>,
    url: Option<Url>,
}

pub(crate) struct Stripe {
    client: Client,
    capture: Capture,
    webhook_secret: Option<SecretString>,
    pub poll_pause: Duration,
}

#[async_trait]
impl Gateway for Stripe {
    async fn run(&self, order: OrderId, errand: Errand) -> Result<Report> {
        // Orders from before the shop went live can still be cancelled and returned.
        if errand.reference().is_some_and(Sandbox::made) {
            return Sandbox(self.capture).run(order, errand).await;
        }
        match errand {
            Errand::Charge { withdrawn: true, .. } => Ok(never_opened()),
            Errand::Charge { amount, token, .. } => self.open(order, amount, &token).await,
            Errand::Look { reference } => self.look(&reference).await,
            Errand::Confirm { reference } => self.confirm(order, &reference).await,
            Errand::Capture { reference, .. } => self.act(&reference, "capture").await?.report(),
            Errand::Cancel { reference } => self.act(&reference, "cancel").await?.report(),
            Errand::Refund { reference, id, amount } => self.refund(order, reference, id, amount).await,
        }
    }
}

fn never_opened() -> Report {
    Report { standing: Some(Standing::Closed), ..Report::default() }
}

impl Stripe {
    pub(crate) fn new(settings: &Settings, capture: Capture) -> anyhow::Result<Self> {
        let starts = |secret: &SecretString, prefix| secret.expose_secret().starts_with(prefix);
        let Settings { secret_key, webhook_secret, .. } = settings;
        ensure!(
            starts(secret_key, "sk_") || starts(secret_key, "rk_"),
            "payments.stripe.secret_key: must start with sk_ or rk_"
        );
        ensure!(
            webhook_secret.as_ref().is_none_or(|secret| starts(secret, "whsec_")),
            "payments.stripe.webhook_secret: must start with whsec_"
        );
        Ok(Self {
            client: Client::new(settings.url.clone(), secret_key.clone())?,
            capture,
            webhook_secret: webhook_secret.clone(),
            poll_pause: Duration::from_secs(settings.poll_seconds.map_or(300, NonZeroU16::get).into()),
        })
    }

    /// Sent with no key, so that a 500 does not stick. One whose id is lost is never confirmed.
    async fn open(&self, order: OrderId, amount: Money, token: &PaymentToken) -> Result<Report> {
        let Some(units) = amounts::to_stripe(amount) else { return Ok(never_opened()) };
        let form = [
            ("amount", &*units.to_string()),
            ("currency", &amount.currency().code().to_lowercase()),
            ("payment_method", token.expose()),
            ("payment_method_types[]", "card"),
            ("capture_method", if self.capture == Capture::Shipment { "manual" } else { "automatic" }),
            ("metadata[order_id]", &order.to_string()),
        ];
        match self.client.post::<PaymentIntent>(&["payment_intents"], None, &form).await? {
            Ok(intent) => Ok(Report::of(intent.id, Standing::Open)),
            Err(refusal) => {
                tracing::info!(%order, %refusal, "Stripe would not open a payment");
                Ok(never_opened())
            }
        }
    }

    async fn confirm(&self, order: OrderId, reference: &str) -> Result<Report> {
        let (path, key) = (["payment_intents", reference, "confirm"], format!("{order}:confirm:{reference}"));
        let intent = match self.client.post(&path, Some(&key), &[]).await {
            Ok(Ok(intent)) => intent,
            Ok(Err(refusal)) => {
                tracing::info!(%order, %refusal, "Stripe declined a payment");
                self.act(reference, "cancel").await?
            }
            Err(unknown) => match self.read(reference).await? {
                intent if intent.status == IntentStatus::RequiresConfirmation => return Err(unknown),
                intent => intent,
            },
        };
        self.close_if_failed(intent).await?.report()
    }

    /// Captures or cancels. Either can happen only once, so a refusal means: see how it stands.
    async fn act(&self, reference: &str, action: &str) -> Result<PaymentIntent> {
        match self.client.post(&["payment_intents", reference, action], None, &[]).await? {
            Ok(intent) => Ok(intent),
            Err(refusal) => {
                tracing::info!(reference, action, %refusal, "Stripe refused");
                self.read(reference).await
            }
        }
    }

    /// With its client secret, a buyer could pay a failed PaymentIntent after their order has ended.
    async fn close_if_failed(&self, intent: PaymentIntent) -> Result<PaymentIntent> {
        if intent.status == IntentStatus::RequiresPaymentMethod {
            self.act(&intent.id, "cancel").await
        } else {
            Ok(intent)
        }
    }

    async fn look(&self, reference: &str) -> Result<Report> {
        let intent = self.close_if_failed(self.read(reference).await?).await?;
        let refunds =
            if intent.status == IntentStatus::Succeeded { self.refunds(reference).await? } else { Vec::new() };
        Ok(Report { refunds, ..intent.report()? })
    }

    async fn refund(&self, order: OrderId, reference: String, id: Uuid, amount: Money) -> Result<Report> {
        let (refunds, refused_refund) = match self.send_refund(order, &reference, id, amount).await? {
            Ok(refunds) => (refunds, None),
            Err(refusal) => {
                tracing::warn!(%order, %refusal, "Stripe refused a refund");
                // One made in the dashboard a moment ago may be why.
                (self.refunds(&reference).await?, Some(id))
            }
        };
        Ok(Report { refunds, refused_refund, ..Report::about(reference) })
    }

    /// Returns all of the payment's refunds.
    async fn send_refund(
        &self,
        order: OrderId,
        reference: &str,
        id: Uuid,
        amount: Money,
    ) -> Result<Result<Vec<RefundReport>, Refusal>> {
        let mut refunds = self.refunds(reference).await?;
        if refunds.iter().any(|refund| refund.id == Some(id)) {
            return Ok(Ok(refunds));
        }
        let Some(units) = amounts::to_stripe(amount) else { return Ok(Err(Refusal::of_amount())) };
        let form = [
            ("payment_intent", reference),
            ("amount", &units.to_string()),
            ("metadata[order_id]", &order.to_string()),
            ("metadata[refund_id]", &id.to_string()),
        ];
        match self.client.post::<Refund>(&["refunds"], Some(&format!("{order}:refund:{id}")), &form).await? {
            Ok(refund) => refunds.push(refund.report()?),
            Err(refusal) => return Ok(Err(refusal)),
        }
        Ok(Ok(refunds))
    }

    async fn read(&self, reference: &str) -> Result<PaymentIntent> {
        Ok(self.client.get(&["payment_intents", reference], &[]).await??)
    }

    /// If Stripe will not list them, it is unknown which it has made.
    async fn refunds(&self, reference: &str) -> Result<Vec<RefundReport>> {
        let filter = [("payment_intent", reference)];
        let refunds = self.client.list("refunds", &filter, |refund: &Refund| &refund.id).await??;
        refunds.into_iter().rev().map(Refund::report).collect()
    }
}
