//! Apache Kafka as the [`Broker`] of the event bus. librdkafka is built only with the feature `client`.

#[cfg(feature = "client")]
mod client;
mod settings;

use std::sync::Arc;

use banyan_platform::events::Broker;

pub use self::settings::{Mechanism, Sasl, Settings, Tls};

/// Connects on first use.
#[cfg(feature = "client")]
pub fn broker(settings: Settings) -> anyhow::Result<Arc<dyn Broker>> {
    Ok(Arc::new(client::Kafka::new(settings)?))
}

#[cfg(not(feature = "client"))]
pub fn broker(_: Settings) -> anyhow::Result<Arc<dyn Broker>> {
    anyhow::bail!("this build has no Kafka support; build it with `--features kafka`, or remove the key")
}
