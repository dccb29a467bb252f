//! Tells buyers of a confirmation, a shipment or a refund, over SMTP.
//!
//! A message is written only when it is sent, from the order as it then stands. So no address is
//! stored here, an erased customer gets nothing, and a mended template mends a replay.

mod templates;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use banyan_orders_api::{Order, OrdersApi};
use banyan_platform::api::only;
use banyan_platform::outbound::{Dependency, Repeat};
use banyan_platform::{Error, Result, Trace};
use futures_util::future::BoxFuture;
use lettre::message::{Mailbox, MultiPart, SinglePart};
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use url::Url;

use self::templates::{Letter, Templates};
use crate::deliveries::{ATTEMPT_TIME, Carrier, Channel, Outcome, Parcel};

pub(crate) const CHANNEL: &str = "email";
/// Mail servers allow a client few connections.
const AT_ONCE: u16 = 4;

/// `[integrations.email]`
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Settings {
    smtp_url: SecretString,
    from: String,
    /// A folder whose files replace the built-in templates.
    templates: Option<PathBuf>,
}

struct Mailer {
    from: Mailbox,
    templates: Templates,
    orders: Arc<dyn OrdersApi>,
    smtp: AsyncSmtpTransport<Tokio1Executor>,
    dependency: Dependency,
}

pub(crate) fn channel(settings: Settings, orders: Arc<dyn OrdersApi>) -> anyhow::Result<Channel> {
    let url = Url::parse(settings.smtp_url.expose_secret()).context("smtp_url")?;
    let is_encrypted = url.scheme() == "smtps" || url.query() == Some("tls=required");
    let is_local = matches!(url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]"));
    ensure!(
        is_encrypted || is_local || url.password().is_none(),
        "smtp_url: would send its password in the clear; use smtps:// or add ?tls=required"
    );
    let mailer = Mailer {
        from: settings.from.parse().map_err(|_| anyhow!("from: must be like `Shop <orders@example.com>`"))?,
        templates: Templates::load(settings.templates.as_deref()).context("templates")?,
        orders,
        smtp: AsyncSmtpTransport::<Tokio1Executor>::from_url(url.as_str()).context("smtp_url")?.build(),
        dependency: Dependency::new("the mail server", AT_ONCE.into()),
    };
    Ok(Channel::new(CHANNEL, templates::event_types().collect(), mailer))
}

impl Carrier for Mailer {
    fn at_once(&self) -> u16 {
        AT_ONCE
    }

    fn send<'a>(&'a self, parcel: &'a Parcel) -> BoxFuture<'a, Outcome> {
        Box::pin(async move {
            self.mail(parcel).await.unwrap_or_else(|error| match error.status().is_client_error() {
                true => Outcome::Refused(error.to_string()),
                false => Outcome::Failed(error.to_string()),
            })
        })
    }
}

impl Mailer {
    async fn mail(&self, parcel: &Parcel) -> Result<Outcome> {
        let id = parcel.order_id.ok_or_else(|| Error::not_found("order"))?;
        let order = only(self.orders.orders(vec![Trace::start().with(id)]).await).known()?;
        let Ok(order @ Order { email: Some(address), .. }) = &order else {
            return Ok(Outcome::Skipped("the order has no e-mail address".to_owned()));
        };
        let message = self.message(parcel, address, self.templates.write(parcel, order)?)?;
        let send = || async {
            self.smtp.send(message.clone()).await.map(drop).map_err(|error| {
                // Servers quote the address, and the log must not keep it.
                let why = error.to_string().to_lowercase().replace(&address.to_lowercase(), "the recipient");
                // Any other refusal, such as of the login, is the shop's to mend while the retries last.
                let is_final = error.status().is_some_and(|code| (550..=553).contains(&u16::from(code)));
                if is_final { Error::invalid("email", why) } else { Error::unavailable(why) }
            })
        };
        self.dependency.call(ATTEMPT_TIME, Repeat::Never, send).await?;
        Ok(Outcome::Delivered("the mail server has taken it".to_owned()))
    }

    fn message(&self, parcel: &Parcel, address: &str, Letter { subject, text, html }: Letter) -> Result<Message> {
        let message = Message::builder()
            .message_id(Some(format!("<{}@{}>", parcel.event_id, self.from.email.domain())))
            .from(self.from.clone())
            .to(Mailbox::new(None, address.parse().map_err(|why| Error::invalid("email", why))?))
            .subject(subject);
        let message = match html {
            Some(html) => message.multipart(MultiPart::alternative_plain_html(text, html)),
            None => message.singlepart(SinglePart::plain(text)),
        };
        message.map_err(Error::fault)
    }
}
