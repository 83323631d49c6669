//! The address of a socket, and the form in which a script writes one.

use std::fmt::{self, Display};
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use super::errors;

pub(super) const UNIX_PREFIX: &str = "unix:";

#[derive(Clone, PartialEq)]
pub enum Address {
    Tcp(SocketAddr),
    /// The path of a Unix socket. Both ends of a connection go by the listener's.
    Unix(Arc<str>),
}

impl Address {
    /// Returns the port, which is zero for a Unix socket.
    pub fn port(&self) -> u16 {
        match self {
            Address::Tcp(address) => address.port(),
            Address::Unix(_) => 0,
        }
    }

    pub(super) fn is_unix(&self) -> bool {
        matches!(self, Address::Unix(_))
    }
}

impl Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Address::Tcp(address) => address.fmt(formatter),
            Address::Unix(path) => write!(formatter, "{UNIX_PREFIX}{path}"),
        }
    }
}

pub(super) fn split_host_and_port(address: &str) -> io::Result<(&str, u16)> {
    let parts = address.rsplit_once(':').filter(|(host, _)| !host.is_empty());
    let parsed = parts.and_then(|(host, port)| Some((host, port.parse().ok()?)));
    parsed.ok_or_else(|| errors::invalid_value("an address is `host:port`, with a port from 0 to 65535"))
}
