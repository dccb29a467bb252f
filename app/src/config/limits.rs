use std::collections::BTreeSet;
use std::num::NonZeroU32;

use ipnet::IpNet;
use serde::{Deserialize, Deserializer, de};

/// `[limits]`. A change applies live.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Limits {
    pub requests_per_second: u32,
    /// For each module.
    pub concurrent_requests: NonZeroU32,
    /// The load balancers whose `X-Forwarded-For` is believed.
    #[serde(deserialize_with = "networks")]
    pub trusted_proxies: Vec<IpNet>,
    #[serde(deserialize_with = "list")]
    pub switched_off: BTreeSet<String>,
}

impl Default for Limits {
    fn default() -> Self {
        let concurrent_requests = NonZeroU32::new(1024).expect("not zero");
        Self {
            requests_per_second: 50,
            concurrent_requests,
            trusted_proxies: Vec::new(),
            switched_off: BTreeSet::new(),
        }
    }
}

/// An array, or text with commas, which is all that an environment variable can hold.
fn list<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeSet<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a list of names")]
    enum Written {
        Array(BTreeSet<String>),
        Text(String),
    }
    Ok(match Written::deserialize(from)? {
        Written::Array(items) => items,
        Written::Text(text) => text.split([',', ' ']).filter(|item| !item.is_empty()).map(String::from).collect(),
    })
}

fn networks<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<IpNet>, D::Error> {
    let network = |text: &String| {
        let parsed = text.parse().or_else(|_| text.parse::<std::net::IpAddr>().map(IpNet::from));
        parsed.map_err(|_| de::Error::custom(format!("`{text}` is not an address or a network such as 10.0.0.0/8")))
    };
    list(from)?.iter().map(network).collect()
}
