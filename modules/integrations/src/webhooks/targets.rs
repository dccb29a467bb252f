//! Which addresses a webhook may reach. A name is checked where it is resolved for the connection,
//! so it cannot point one way for the check and another for the call.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::{Arc, LazyLock};

use anyhow::{bail, ensure};
use ipnet::IpNet;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

/// Loopback, private, shared, link-local, reserved and multicast, and IPv6 tunnels that may lead to those.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24
     192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3
     ::/3 2001::/23 2001:db8::/32 2002::/16 4000::/2 8000::/1"
        .split_whitespace()
        .map(|network| network.parse().expect("a network"))
        .collect()
});

/// Public addresses, and those in these networks.
#[derive(Clone)]
pub(super) struct Targets(pub Arc<[IpNet]>);

impl Targets {
    /// An address that is written in the URL is never resolved, so it is checked here.
    pub(super) fn check(&self, url: &Url) -> anyhow::Result<()> {
        ensure!(matches!(url.scheme(), "http" | "https"), "must begin with https:// or http://");
        match url.host() {
            Some(Host::Ipv4(address)) => self.admit(address.into()),
            Some(Host::Ipv6(address)) => self.admit(address.into()),
            Some(Host::Domain(_)) | None => Ok(()),
        }
    }

    fn admit(&self, address: IpAddr) -> anyhow::Result<()> {
        let address = match address.to_canonical() {
            // NAT64 leads to the IPv4 address at its end.
            IpAddr::V6(v6) => match v6.octets() {
                [0, 0x64, 0xff, 0x9b, 0, 0, 0, 0, 0, 0, 0, 0, a, b, c, d] => Ipv4Addr::new(a, b, c, d).into(),
                _ => v6.into(),
            },
            v4 => v4,
        };
        let is_in = |networks: &[IpNet]| networks.iter().any(|network| network.contains(&address));
        if is_in(&NOT_PUBLIC) && !is_in(&self.0) {
            bail!("{address} is not a public address; to allow it, add it to integrations.allow_networks");
        }
        Ok(())
    }
}

impl Resolve for Targets {
    fn resolve(&self, name: Name) -> Resolving {
        let targets = self.clone();
        Box::pin(async move {
            let mut found: Vec<_> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            let mut refusal = None;
            found.retain(|it| targets.admit(it.ip()).map_err(|why| refusal = Some(why)).is_ok());
            match refusal.filter(|_| found.is_empty()) {
                Some(why) => Err(why.into()),
                None => Ok(Box::new(found.into_iter()) as Addrs),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Connects to nothing.
    fn admits(host: &str, allowed: &[&str]) -> bool {
        let targets = Targets(allowed.iter().map(|network| network.parse().unwrap()).collect());
        targets.check(&format!("https://{host}/").parse().unwrap()).is_ok()
    }

    #[test]
    fn only_public_or_allowed_addresses_are_admitted() {
        let inside = "127.0.0.1 0x7f.1 2130706433 0.0.0.0 10.1.2.3 172.31.0.1 192.168.1.1 169.254.0.1 100.64.0.1 \
                      224.0.0.1 [::1] [::] [fe80::1] [fd00::1] [::ffff:10.0.0.1] [64:ff9b::10.0.0.1] [2002:a00:1::]";
        for host in inside.split(' ') {
            assert!(!admits(host, &[]), "{host}");
        }
        for host in ["172.32.0.1", "[2a00::1]", "[64:ff9b::172.32.0.1]"] {
            assert!(admits(host, &[]), "{host}");
        }
        assert!(admits("10.1.2.3", &["10.1.0.0/16"]) && !admits("10.2.0.1", &["10.1.0.0/16"]));
    }
}
