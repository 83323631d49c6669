//! The names and ports of a simulated network, and who listens where.
//!
//! All addresses belong to one machine. A script may listen on any number, and on any name, which then gets a number.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::path::{Component, Path};
use std::task::Waker;

use crate::io::address::{Address, UNIX_PREFIX, split_host_and_port};
use crate::io::{errors, unix_socket};

/// The ports that Linux hands out.
const FREE_PORTS: RangeInclusive<u16> = 32768..=60999;

/// Names get numbers from here on. The range is reserved for tests of networks, so a script is unlikely to use it.
const FIRST_NAMED_HOST: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);

const LOCALHOST: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ListenerId(u64);

#[derive(Default)]
pub(super) struct Directory {
    listeners: BTreeMap<ListenerId, Listening>,
    last_listener: u64,
    /// A name keeps its number after its listener has closed, as a host does whose server has stopped.
    hosts: BTreeMap<String, IpAddr>,
    ports_given: usize,
}

pub(super) struct Listening {
    address: Address,
    /// The connections that have yet to be accepted, by number, with the address of each client.
    pub(super) backlog: VecDeque<(u64, Address)>,
    pub(super) waker: Option<Waker>,
}

impl Directory {
    pub(super) fn bind(&mut self, text: &str) -> io::Result<(ListenerId, Address)> {
        let address = match text.strip_prefix(UNIX_PREFIX) {
            Some(path) => unix_address(path)?,
            None => self.address_to_bind(text)?,
        };
        if self.is_taken(&address) {
            return Err(io::Error::from_raw_os_error(libc::EADDRINUSE));
        }
        self.last_listener += 1;
        let id = ListenerId(self.last_listener);
        self.listeners.insert(id, Listening { address: address.clone(), backlog: VecDeque::new(), waker: None });
        Ok((id, address))
    }

    pub(super) fn listener(&mut self, id: ListenerId) -> Option<&mut Listening> {
        self.listeners.get_mut(&id)
    }

    pub(super) fn remove(&mut self, id: ListenerId) -> Option<Listening> {
        self.listeners.remove(&id)
    }

    /// Returns the address to connect to. Of the two that `localhost` has, it prefers one with a listener.
    pub(super) fn resolve(&self, text: &str) -> io::Result<Address> {
        if let Some(path) = text.strip_prefix(UNIX_PREFIX) {
            return unix_address(path);
        }
        let (host, port) = split_host_and_port(text)?;
        let at = |ip| Address::Tcp(SocketAddr::new(ip, port));
        if host.eq_ignore_ascii_case("localhost") {
            let served = LOCALHOST.into_iter().find(|&ip| self.find(&at(ip)).is_ok());
            return Ok(at(served.unwrap_or(LOCALHOST[0])));
        }
        let unknown = || errors::with_code("dns", "the network is simulated, and nothing has listened on that name");
        let ip = self.number_of(host).ok_or_else(unknown)?;
        Ok(at(if ip.is_unspecified() { loopback_for(ip) } else { ip }))
    }

    /// Returns the listener that takes connections to this address.
    pub(super) fn find(&self, server: &Address) -> io::Result<ListenerId> {
        let found = self.listeners.iter().find(|(_, listening)| covers(&listening.address, server));
        let error = if server.is_unix() { libc::ENOENT } else { libc::ECONNREFUSED };
        found.map(|(&id, _)| id).ok_or_else(|| io::Error::from_raw_os_error(error))
    }

    /// Adds a connection to the backlog of a listener, and returns the waker of the task that accepts.
    pub(super) fn enqueue(&mut self, id: ListenerId, connection: u64, server: &Address) -> Option<Waker> {
        let port = self.next_port();
        let listening = self.listeners.get_mut(&id)?;
        let client = match (&listening.address, server) {
            (Address::Tcp(bound), Address::Tcp(server)) => {
                let ip = match loopback_for(server.ip().to_canonical()) {
                    IpAddr::V4(ip) if bound.is_ipv6() => ip.to_ipv6_mapped().into(),
                    ip => ip,
                };
                Address::Tcp(SocketAddr::new(ip, port))
            }
            (bound, _) => bound.clone(),
        };
        listening.backlog.push_back((connection, client));
        listening.waker.take()
    }

    fn address_to_bind(&mut self, text: &str) -> io::Result<Address> {
        let (host, port) = split_host_and_port(text)?;
        let ip = match self.number_of(host) {
            Some(ip) => ip,
            None => self.add_host(host)?,
        };
        let at = |port| Address::Tcp(SocketAddr::new(ip, port));
        if port != 0 {
            return Ok(at(port));
        }
        for _ in FREE_PORTS {
            let address = at(self.next_port());
            if !self.is_taken(&address) {
                return Ok(address);
            }
        }
        Err(io::Error::from_raw_os_error(libc::EADDRINUSE))
    }

    fn number_of(&self, host: &str) -> Option<IpAddr> {
        if host.eq_ignore_ascii_case("localhost") {
            return Some(LOCALHOST[0]);
        }
        match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            Some(inner) => inner.parse().ok().map(IpAddr::V6),
            None => host.parse().ok().or_else(|| self.hosts.get(&host.to_ascii_lowercase()).copied()),
        }
    }

    fn add_host(&mut self, name: &str) -> io::Result<IpAddr> {
        let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        if !is_name || name.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
            return Err(errors::with_code("dns", "the host is neither a name nor a number"));
        }
        let ip = Ipv4Addr::from_bits(FIRST_NAMED_HOST.to_bits().wrapping_add(self.hosts.len() as u32)).into();
        self.hosts.insert(name.to_ascii_lowercase(), ip);
        Ok(ip)
    }

    fn next_port(&mut self) -> u16 {
        let offset = self.ports_given % FREE_PORTS.len();
        self.ports_given += 1;
        FREE_PORTS.start() + offset as u16
    }

    fn is_taken(&self, address: &Address) -> bool {
        self.listeners.values().any(|other| covers(&other.address, address) || covers(address, &other.address))
    }
}

fn unix_address(path: &str) -> io::Result<Address> {
    unix_socket::checked(path)?;
    Ok(Address::Unix(path.into()))
}

fn loopback_for(ip: IpAddr) -> IpAddr {
    LOCALHOST[usize::from(ip.is_ipv6())]
}

/// Returns whether a listener that is bound to one address takes connections to another. `0.0.0.0` stands for every
/// address of IPv4, and `[::]` for those of IPv6 too.
fn covers(bound: &Address, wanted: &Address) -> bool {
    match (bound, wanted) {
        (Address::Tcp(bound), Address::Tcp(wanted)) => {
            let (ip, wanted_ip) = (bound.ip().to_canonical(), wanted.ip().to_canonical());
            let is_wildcard = ip.is_unspecified() && (ip.is_ipv6() || wanted_ip.is_ipv4());
            bound.port() == wanted.port() && (ip == wanted_ip || is_wildcard)
        }
        (Address::Unix(bound), Address::Unix(wanted)) => components(bound).eq(components(wanted)),
        _ => false,
    }
}

fn components(path: &str) -> impl Iterator<Item = Component<'_>> {
    Path::new(path).components().filter(|component| *component != Component::CurDir)
}
