//! TCP: listeners, connections, and the look-up of names.

use std::fmt::{self, Display};
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::net::{Shutdown, SocketAddr, ToSocketAddrs};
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
use crate::failure::Fallible;

/// What a run needs to open a connection: the poller for its socket, and the pool to look up a name.
#[derive(Clone)]
pub struct Network {
    pub(super) sources: Arc<Sources>,
    pub(super) pool: Pool,
}

pub struct Listener {
    endpoint: Endpoint<TcpListener>,
    address: SocketAddr,
    accepting: FairLock,
}

pub struct Socket {
    pub(super) endpoint: Endpoint<TcpStream>,
    peer: SocketAddr,
}

pub struct Connection {
    reader: Reader<Socket>,
    writing: FairLock,
}

impl Listener {
    /// A name is looked up on the calling thread, since it is one of this machine's own.
    pub fn bind(sources: &Arc<Sources>, address: &str) -> Fallible<Listener> {
        let bind = || {
            let listener = std::net::TcpListener::bind(&*look_up(address)?)?;
            // The standard queue of 128 would drop part of a burst. The system lowers this to its own maximum.
            SockRef::from(&listener).listen(i32::MAX)?;
            listener.set_nonblocking(true)?;
            let address = listener.local_addr()?;
            let endpoint = Endpoint::new(sources, TcpListener::from_std(listener), Interest::READABLE)?;
            Ok(Listener { endpoint, address, accepting: FairLock::default() })
        };
        bind().map_err(|error| errors::cannot("listen on", address, &error))
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn close(&self) {
        self.endpoint.close();
    }

    pub async fn accept(&self, sources: &Arc<Sources>) -> Fallible<Connection> {
        let _guard = self.accepting.lock().await;
        let accept = |listener: &TcpListener| loop {
            match listener.accept() {
                // That client has given up, which is not an error of the listener.
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                accepted => return accepted,
            }
        };
        let accepted = poll_fn(|context| self.endpoint.poll(Direction::Read, context, accept)).await;
        let socket = accepted.and_then(|(stream, peer)| Socket::new(sources, stream, peer));
        socket.map(Connection::new).map_err(|error| errors::cannot("accept on", self.address, &error))
    }
}

impl Socket {
    fn new(sources: &Arc<Sources>, stream: TcpStream, peer: SocketAddr) -> io::Result<Socket> {
        // Without `TCP_NODELAY`, a request in two writes waits 40 ms. Setting it fails only on a dead socket, which a
        // read then reports.
        _ = stream.set_nodelay(true);
        Ok(Socket { endpoint: Endpoint::new(sources, stream, TCP_EVENTS)?, peer })
    }

    /// Tries each address of the host in turn.
    pub(super) async fn connect(network: &Network, address: &str) -> io::Result<Socket> {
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
        let socket = Socket::new(sources, TcpStream::connect(peer)?, peer)?;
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

    pub fn peer(&self) -> SocketAddr {
        self.socket().peer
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
