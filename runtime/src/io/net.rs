//! Listeners, connections, and the look-up of names. `unix_socket.rs` has what is particular to Unix sockets.

use std::fmt::{self, Display};
use std::future::poll_fn;
use std::io::{self, ErrorKind, Write};
use std::net::{Shutdown, SocketAddr, ToSocketAddrs};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::task::{Context, Poll};

use mio::Interest;
use mio::net::{TcpListener, TcpStream};
use socket2::SockRef;

use super::endpoint::Endpoint;
use super::errors;
use super::fair_lock::FairLock;
use super::poller::{Direction, Sources, TCP_EVENTS};
use super::pool::Pool;
use super::reader::{ByteSource, Reader, append};
use super::unix_socket::{self, SocketFile};
use super::writer::ByteSink;
use crate::failure::Fallible;
use crate::value::Handle;

const UNIX_PREFIX: &str = "unix:";

/// What a run needs to open a connection: the poller for its socket, and the pool to look up a name.
#[derive(Clone)]
pub struct Network {
    pub(super) sources: Arc<Sources>,
    pub(super) pool: Pool,
    pub(super) allows_files: bool,
}

#[derive(Clone)]
pub enum Address {
    Tcp(SocketAddr),
    /// The path of a Unix socket. Both ends of a connection go by the listener's.
    Unix(Arc<str>),
}

pub struct Listener {
    /// A Unix socket has this type too, since it answers the same system calls.
    endpoint: Endpoint<TcpListener>,
    address: Address,
    file: Option<SocketFile>,
    accepting: FairLock,
}

pub struct Socket {
    /// A Unix socket has this type too. It answers the same system calls, apart from the options of TCP.
    pub(super) endpoint: Endpoint<TcpStream>,
    peer: Address,
}

pub struct Connection {
    reader: Reader<Socket>,
    writing: FairLock,
}

impl Network {
    /// Fails if the run's host keeps files from its scripts, which `net` and `http` must then not reach for them.
    pub(super) fn check_file_access(&self) -> io::Result<()> {
        if self.allows_files {
            Ok(())
        } else {
            Err(errors::with_code("denied", "the host does not allow the module `fs`"))
        }
    }
}

impl Address {
    /// Returns the port, which is zero for a Unix socket.
    pub fn port(&self) -> u16 {
        match self {
            Address::Tcp(address) => address.port(),
            Address::Unix(_) => 0,
        }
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

impl Listener {
    /// A name is looked up on the calling thread, since it is one of this machine's own.
    pub fn bind(network: &Network, address: &str) -> Fallible<Listener> {
        let bind = || {
            let (listener, address, file) = if let Some(path) = address.strip_prefix(UNIX_PREFIX) {
                network.check_file_access()?;
                let (listener, file) = unix_socket::bind(path)?;
                (std::net::TcpListener::from(listener), Address::Unix(path.into()), Some(file))
            } else {
                let listener = std::net::TcpListener::bind(&*look_up(address)?)?;
                let address = Address::Tcp(listener.local_addr()?);
                (listener, address, None)
            };
            // The standard queue of 128 would drop part of a burst. The system lowers this to its own maximum.
            SockRef::from(&listener).listen(i32::MAX)?;
            listener.set_nonblocking(true)?;
            let endpoint = Endpoint::new(&network.sources, TcpListener::from_std(listener), Interest::READABLE)?;
            Ok(Listener { endpoint, address, file, accepting: FairLock::default() })
        };
        bind().map_err(|error| errors::cannot("listen on", address, &error))
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    pub fn close(&self) {
        if let Some(file) = &self.file {
            file.remove();
        }
        self.endpoint.close();
    }

    pub async fn accept(&self, sources: &Arc<Sources>) -> Fallible<Connection> {
        let _guard = self.accepting.lock().await;
        let accept = |listener: &TcpListener| loop {
            match self.accept_now(listener) {
                // That client has given up, which is not an error of the listener.
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                accepted => return accepted,
            }
        };
        let accepted = poll_fn(|context| self.endpoint.poll(Direction::Read, context, accept)).await;
        let socket = accepted.and_then(|(stream, peer)| Socket::new(sources, stream, peer));
        socket.map(Connection::new).map_err(|error| errors::cannot("accept on", &self.address, &error))
    }

    fn accept_now(&self, listener: &TcpListener) -> io::Result<(TcpStream, Address)> {
        if let Address::Tcp(_) = self.address {
            return listener.accept().map(|(stream, peer)| (stream, Address::Tcp(peer)));
        }
        let (socket, _) = SockRef::from(listener).accept()?;
        socket.set_nonblocking(true)?;
        Ok((OwnedFd::from(socket).into(), self.address.clone()))
    }
}

impl Socket {
    fn new(sources: &Arc<Sources>, stream: TcpStream, peer: Address) -> io::Result<Socket> {
        if let Address::Unix(_) = peer {
            return Ok(Socket {
                endpoint: Endpoint::new(sources, stream, Interest::READABLE | Interest::WRITABLE)?,
                peer,
            });
        }
        // Without `TCP_NODELAY`, a request in two writes waits 40 ms. Setting it fails only on a dead socket, which a
        // read then reports.
        _ = stream.set_nodelay(true);
        Ok(Socket { endpoint: Endpoint::new(sources, stream, TCP_EVENTS)?, peer })
    }

    /// Tries each address of the host in turn.
    pub(super) async fn connect(network: &Network, address: &str) -> io::Result<Socket> {
        if let Some(path) = address.strip_prefix(UNIX_PREFIX) {
            network.check_file_access()?;
            let socket = unix_socket::connect(&network.pool, path).await?;
            return Socket::new(&network.sources, socket.into(), Address::Unix(path.into()));
        }
        let owned = address.to_owned();
        let peers = match address.parse() {
            Ok(peer) => vec![peer],
            Err(_) => network.pool.run(move || look_up(&owned)).await?,
        };
        let mut outcome = Err(errors::with_code("dns", "the name has no address"));
        for peer in peers {
            outcome = Socket::connect_to(&network.sources, peer).await;
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    async fn connect_to(sources: &Arc<Sources>, peer: SocketAddr) -> io::Result<Socket> {
        let socket = Socket::new(sources, TcpStream::connect(peer)?, Address::Tcp(peer))?;
        let connected = |stream: &TcpStream| match (stream.take_error()?, stream.peer_addr()) {
            (Some(error), _) => Err(error),
            (None, Err(error)) if error.kind() == ErrorKind::NotConnected => Err(ErrorKind::WouldBlock.into()),
            (None, peer) => peer,
        };
        poll_fn(|context| socket.endpoint.poll(Direction::Write, context, connected)).await?;
        Ok(socket)
    }

    pub(super) fn close_write(&self) {
        // The shutdown fails only if the connection has ended already.
        _ = self.endpoint.with(|stream| stream.shutdown(Shutdown::Write));
    }
}

/// Resolves an address. This blocks, unless the host is written as a number.
fn look_up(address: &str) -> io::Result<Vec<SocketAddr>> {
    if !address.rsplit_once(':').is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok()) {
        return Err(errors::invalid_value("an address is `host:port`, with a port from 0 to 65535"));
    }
    // With no descriptor to spare, the resolver says that the name is unknown.
    let explain = |error| std::io::pipe().err().unwrap_or_else(|| errors::with_code("dns", error));
    Ok(address.to_socket_addrs().map_err(explain)?.collect())
}

impl Display for Socket {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.peer.fmt(formatter)
    }
}

impl ByteSource for Socket {
    fn poll_fill(&self, context: &mut Context, bytes: &mut Vec<u8>) -> Poll<io::Result<usize>> {
        self.endpoint.poll_read(context, usize::MAX, |read| append(bytes, read))
    }

    fn close(&self) {
        self.endpoint.close();
    }
}

impl Connection {
    fn new(socket: Socket) -> Connection {
        Connection { reader: Reader::new(socket), writing: FairLock::default() }
    }

    pub async fn open(network: Network, address: String) -> Fallible<Connection> {
        let socket = Socket::connect(&network, &address).await;
        socket.map(Connection::new).map_err(|error| errors::cannot("connect to", address, &error))
    }

    pub(super) fn socket(&self) -> &Socket {
        self.reader.source()
    }

    pub fn peer(&self) -> &Address {
        &self.socket().peer
    }

    pub async fn write(&self, bytes: &[u8]) -> Fallible<()> {
        let _guard = self.writing.lock().await;
        self.socket().endpoint.write_all(bytes).await.map_err(|error| errors::cannot("write to", self.peer(), &error))
    }

    pub fn close_write(&self) {
        self.socket().close_write();
    }

    pub fn reader(&self) -> &Reader<Socket> {
        &self.reader
    }
}

impl Display for Handle<Connection> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.peer().fmt(formatter)
    }
}

impl ByteSink for Handle<Connection> {
    fn poll_write(&self, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.socket().endpoint.poll(Direction::Write, context, |mut stream| stream.write(bytes))
    }

    fn poll_close(&self, _: &mut Context) -> Poll<io::Result<()>> {
        self.close_write();
        Poll::Ready(Ok(()))
    }

    fn shared_lock(&self) -> Option<&FairLock> {
        Some(&self.writing)
    }
}
