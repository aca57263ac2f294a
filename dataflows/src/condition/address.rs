//! IP addresses as logs write them, and sets of networks.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use ipnet::{IpNet, Ipv4Net};

/// Reads an address of either version, with any port, brackets or zone. An IPv4 address mapped into IPv6 is IPv4.
pub(super) fn address(text: &str) -> Option<IpAddr> {
    let is_port = |text: &str| text.parse::<u16>().is_ok();
    let text = text.trim();
    let host = match text.strip_prefix('[') {
        Some(rest) => {
            rest.split_once(']').filter(|(_, rest)| rest.is_empty() || rest.strip_prefix(':').is_some_and(is_port))?.0
        }
        // No IPv6 address ends on a group that follows a dotted part.
        None => {
            text.rsplit_once(':').filter(|(host, port)| host.contains('.') && is_port(port)).map_or(text, |it| it.0)
        }
    };
    if !host.contains(':') {
        return host.parse().ok().or_else(|| padded(host)).map(IpAddr::V4);
    }
    let host = host.split_once('%').map_or(host, |(host, _zone)| host);
    Some(host.parse::<Ipv6Addr>().ok()?.to_canonical())
}

/// `192.000.002.010`. A zero before only some parts is not padding, and may mean octal.
fn padded(text: &str) -> Option<Ipv4Addr> {
    let octet = |part: &str| part.parse().ok().filter(|_| part.len() == 3 && !part.starts_with('+'));
    let octets: Vec<u8> = text.splitn(4, '.').map(octet).collect::<Option<_>>()?;
    <[u8; 4]>::try_from(octets).ok().map(Ipv4Addr::from)
}

/// The one spelling of an address.
pub(super) fn canonical(text: &str) -> Option<String> {
    address(text).map(|address| address.to_string())
}

/// Reads a network such as `10.0.0.0/8`, or one address.
pub(super) fn network(text: &str) -> Option<IpNet> {
    const MAPPING_BITS: u8 = 96;
    let Some((host, bits)) = text.trim().split_once('/') else { return address(text).map(IpNet::from) };
    match IpNet::new(host.parse().ok()?, bits.parse().ok()?).ok()?.trunc() {
        IpNet::V6(network) if network.addr().to_ipv4_mapped().is_some() => {
            let bits = network.prefix_len().checked_sub(MAPPING_BITS)?;
            Ipv4Net::new(network.addr().to_ipv4_mapped()?, bits).ok().map(IpNet::V4)
        }
        network => Some(network),
    }
}

/// Sorted, and none within another, so that a long list takes a binary search.
#[derive(Clone, Debug)]
pub(super) struct Networks(Arc<[IpNet]>);

impl Networks {
    pub(super) fn new(mut networks: Vec<IpNet>) -> Self {
        networks.sort_by_key(|network| (network.network(), network.prefix_len()));
        networks.dedup_by(|later, earlier| earlier.contains(&*later));
        Self(networks.into())
    }

    pub(super) fn shared(&self) -> &Arc<[IpNet]> {
        &self.0
    }

    pub(super) fn contains(&self, address: IpAddr) -> bool {
        let starting_before = &self.0[..self.0.partition_point(|network| network.network() <= address)];
        starting_before.last().is_some_and(|network| network.contains(&address))
    }
}
