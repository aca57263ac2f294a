//! Decides who may use the console.
//!
//! Without a token the console listens on loopback only. The danger there is DNS rebinding: a web page points its own
//! name at 127.0.0.1. The browser then sends that name as the `Host`, so other names are refused. With a token, the
//! name does not matter.

use std::net::{IpAddr, SocketAddr};

use super::http::{Request, Response};
use crate::base::error::{Error, Result};

pub(super) const TOKEN: &str = "CORRFLOW_CONSOLE_TOKEN";
const LEAST_TOKEN_CHARS: usize = 16;

/// Holds the token's hash, whose comparison takes constant time.
pub(super) struct Access(Option<blake3::Hash>);

pub(super) fn token() -> Result<Option<String>> {
    let Some(token) = std::env::var_os(TOKEN).filter(|token| !token.is_empty()) else { return Ok(None) };
    let is_fit = |token: &String| token.len() >= LEAST_TOKEN_CHARS && token.bytes().all(|it| it.is_ascii_graphic());
    token.into_string().ok().filter(is_fit).map(Some).ok_or_else(|| {
        Error::Usage(format!("{TOKEN} must be {LEAST_TOKEN_CHARS} or more ASCII characters, without spaces"))
    })
}

impl Access {
    pub fn new(address: SocketAddr, token: Option<&str>) -> Result<Self> {
        if token.is_none() && !address.ip().is_loopback() {
            return Err(Error::Usage(format!(
                "--listen {address} would show the data to other machines; set {TOKEN} to {LEAST_TOKEN_CHARS} or more \
                 random characters, or listen on 127.0.0.1"
            )));
        }
        Ok(Self(token.map(|token| blake3::hash(token.as_bytes()))))
    }

    /// `None` if the request may pass. A `public` path shows no data, so it needs no token.
    pub fn refusal(&self, request: &Request, public: bool) -> Option<Response> {
        let offered = request.authorization.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        match self.0 {
            None if is_loopback(&request.host) => None,
            None => Some(Response::text(403, format!("ask for localhost or 127.0.0.1, or start it with {TOKEN}"))),
            Some(token) if public || offered.is_some_and(|(_, it)| blake3::hash(it.as_bytes()) == token) => None,
            Some(_) => Some(Response::text(401, format!("send the value of {TOKEN} as `Authorization: Bearer ...`"))),
        }
    }
}

fn is_loopback(host: &str) -> bool {
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    let literal = name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name);
    name.eq_ignore_ascii_case("localhost") || literal.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_address_but_loopback_needs_a_token() {
        let is_allowed = |address: &str, token| Access::new(address.parse().unwrap(), token).is_ok();
        for address in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1"] {
            assert!(!is_allowed(address, None) && is_allowed(address, Some("0123456789abcdef")), "{address}");
        }
        assert!(is_allowed("127.0.0.1:1", None) && is_allowed("[::1]:1", None));
    }

    #[test]
    fn only_names_that_no_one_can_point_elsewhere_are_loopback() {
        assert!(["localhost", "LOCALHOST:80", "127.0.0.1:7380", "[::1]", "[::1]:80"].into_iter().all(is_loopback));
        let others = ["", "a.example", "localhost.a.example:80", "127.0.0.1.a.example", "localhost:80@a.example"];
        assert!(!others.into_iter().any(is_loopback));
    }
}
