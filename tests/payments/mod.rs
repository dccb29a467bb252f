//! Payments through Stripe: faults against a stateful fake, and the wire format against localstripe.

mod charges;
mod fake;
mod refunds;
mod sandbox;
mod wire;

use std::ops::Deref;

use banyan_testkit::{Call, Client, Server, eventually, id_of};
use serde_json::{Value, json};

use self::fake::Stripe;
use crate::server;

const SECRET_KEY: &str = "sk_test_0123456789";
const WEBHOOK_SECRET: &str = "whsec_0123456789";
const WEBHOOK: &str = "/v1/payments/webhooks/stripe";

/// A shop that sells `A` at £10 through the fake.
struct Rig {
    shop: Server,
    /// Hosts payments, if that is remote.
    service: Option<Server>,
    stripe: Stripe,
}

/// How Banyan learns what happens at Stripe.
#[derive(Clone, Copy)]
enum Learns {
    /// Only from the webhooks that the test delivers.
    ByWebhook,
    ByAsking,
}

fn settings(url: &str, learns: Learns) -> Value {
    let seconds = match learns {
        Learns::ByWebhook => 3600,
        Learns::ByAsking => 1,
    };
    let stripe =
        json!({"url": url, "secret_key": SECRET_KEY, "webhook_secret": WEBHOOK_SECRET, "poll_seconds": seconds});
    json!({"payments": {"gateway": "stripe", "reconcile_seconds": seconds, "stripe": stripe}})
}

/// Runs a test with payments in the shop's process, and again with it in its own. Afterwards the
/// books must agree with Stripe's, and no secret may have got out.
async fn in_both_forms(learns: Learns, config: Value, test: impl AsyncFn(&mut Rig)) {
    let run = async |is_remote: bool| {
        let stripe = Stripe::start().await;
        let mut shop = server().await.with(settings(stripe.url(), learns)).with(config.clone());
        shop.env.push(("RUST_LOG".to_owned(), "debug".to_owned()));
        let service = if is_remote { Some(shop.service("payments").started().await) } else { None };
        if let Some(service) = &service {
            shop.configure(json!({"modules": {"payments": {"mode": "remote", "url": service.url()}}}));
        }
        let mut rig = Rig { shop: shop.started().await, service, stripe };
        rig.shelve("A", 1000, 100).await;
        test(&mut rig).await;
        rig.check().await;
    };
    tokio::join!(run(false), run(true));
}

impl Rig {
    fn payments_host(&mut self) -> &mut Server {
        self.service.as_mut().unwrap_or(&mut self.shop)
    }

    /// Orders five of `A`, without waiting.
    async fn buy(&self, token: &str) -> Value {
        self.order(&[("A", 5)], token).without("prefer").await.expect(201)
    }

    async fn bought(&self, token: &str, status: &str) -> Value {
        self.order_becomes(&self.buy(token).await, status).await
    }

    /// Sends an order's latest event of that type.
    async fn deliver(&self, order: &Value, kind: &str) {
        let body = self.stripe.event(order, kind).to_string();
        webhook(self, &fake::signature(WEBHOOK_SECRET, 0, &body), &body).await.expect(204);
    }

    async fn check(&mut self) {
        let payments = self.all("/v1/payments").await;
        for payment in payments.iter().filter(|payment| payment["amount"]["currency"] == "GBP") {
            assert_eq!(payment["captured"]["amount"], self.stripe.taken(payment), "{payment}");
        }
        let events = json!(self.shop.database().events("payments").await).to_string();
        assert!(events.contains("payment."));
        let shown = [self.payments_host().log(), self.shop.log(), events, json!(payments).to_string()].concat();
        for secret in ["pm_", "_secret_", SECRET_KEY, WEBHOOK_SECRET] {
            assert!(!shown.contains(secret), "{secret} has got out");
        }
    }
}

impl Deref for Rig {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.shop
    }
}

fn webhook(shop: &Client, signature: &str, body: &str) -> Call {
    shop.post(WEBHOOK, json!({})).anonymous().header("stripe-signature", signature).body(body.to_owned())
}

fn pence(amount: i64) -> Value {
    json!({"amount": amount, "currency": "GBP"})
}

async fn payment(shop: &Client, order: &Value) -> Value {
    shop.get(&format!("/v1/payments/{}", id_of(order))).await.expect(200)
}

fn refunds_path(order: &Value) -> String {
    format!("/v1/payments/{}/refunds", id_of(order))
}

/// A refund by staff.
fn refund(shop: &Client, order: &Value, key: &str, amount: i64) -> Call {
    shop.post(&refunds_path(order), json!({"amount": pence(amount)})).header("idempotency-key", key)
}

async fn refunded_becomes(shop: &Client, order: &Value, amount: i64) {
    eventually(&format!("{amount} is refunded"), async || payment(shop, order).await["refunded"] == pence(amount))
        .await;
}

/// Calls an operation of payments as another module would, until it is no longer pending.
async fn ask(host: &Client, operation: &str, request: Value) -> Value {
    let batch = json!([{"trace": banyan_platform::Trace::start(), "item": request}]);
    let mut answer = Value::Null;
    eventually(&format!("{operation} is decided"), async || {
        let call = host.post(&format!("/internal/payments/{operation}"), batch.clone());
        answer = call.token(banyan_testkit::SERVICE_TOKEN).await.expect(200)[0].take();
        answer != json!({"done": "pending"})
    })
    .await;
    answer
}
