//! Listeners, connections, and the look-up of names. `unix_socket.rs` has what is particular to Unix sockets, and
//! `simulated/` the network that a simulated run may have in place of the system's.

use std::fmt::{self, Display};
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, ToSocketAddrs};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll};

use mio::Interest;
use mio::net::{TcpListener, TcpStream};
use socket2::SockRef;

pub use super::address::Address;
use super::address::{UNIX_PREFIX, split_host_and_port};
use super::clock::Clock;
use super::endpoint::Endpoint;
use super::errors;
use super::fair_lock::FairLock;
use super::poller::{Direction, Sources};
use super::pool::Pool;
use super::reader::Reader;
use super::simulated::{SimulatedListener, SimulatedNetwork, SimulatedStream};
pub use super::socket::Socket;
use super::unix_socket::{self, SocketFile};
use super::writer::ByteSink;
use crate::failure::Fallible;
use crate::value::Handle;

/// What a run needs to open a connection: the poller for its socket, and the pool to look up a name.
#[derive(Clone)]
pub struct Network {
    pub(super) sources: Arc<Sources>,
    /// The pool also reads certificates and served files. With a simulated network it makes each call at once, since
    /// the timing of a thread would spoil a replay.
    pub(super) pool: Pool,
    pub(super) allows_files: bool,
    pub(super) simulated: Option<Arc<SimulatedNetwork>>,
}

pub struct Listener {
    queue: AcceptQueue,
    address: Address,
    accepting: FairLock,
    is_closed: AtomicBool,
}

enum AcceptQueue {
    /// A Unix socket has this type too, since it answers the same system calls.
    System(Endpoint<TcpListener>, Option<SocketFile>),
    Simulated(SimulatedListener),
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

    /// Returns a clock by which to measure the age of a connection.
    pub(super) fn clock(&self) -> Arc<Clock> {
        self.simulated.as_ref().map_or_else(|| Arc::new(Clock::start(false)), |simulated| simulated.clock())
    }

    /// Tries each address of the host in turn.
    pub(super) async fn connect(&self, address: &str) -> io::Result<Socket> {
        if let Some(simulated) = &self.simulated {
            let (stream, peer) = SimulatedStream::connect(simulated, address).await?;
            return Ok(Socket::simulated(stream, peer));
        }
        if let Some(path) = address.strip_prefix(UNIX_PREFIX) {
            self.check_file_access()?;
            let socket = unix_socket::connect(&self.pool, path).await?;
            return Socket::system(&self.sources, socket.into(), Address::Unix(path.into()));
        }
        let owned = address.to_owned();
        let peers = match address.parse() {
            Ok(peer) => vec![peer],
            Err(_) => self.pool.run(move || look_up(&owned)).await?,
        };
        let mut outcome = Err(errors::with_code("dns", "the name has no address"));
        for peer in peers {
            outcome = Socket::connect_to(&self.sources, peer).await;
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    /// A name is looked up on the calling thread, since it is one of this machine's own.
    fn listen(&self, address: &str) -> io::Result<(AcceptQueue, Address)> {
        if let Some(simulated) = &self.simulated {
            let (listener, address) = SimulatedListener::bind(simulated, address)?;
            return Ok((AcceptQueue::Simulated(listener), address));
        }
        let (listener, address, file) = if let Some(path) = address.strip_prefix(UNIX_PREFIX) {
            self.check_file_access()?;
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
        let endpoint = Endpoint::new(&self.sources, TcpListener::from_std(listener), Interest::READABLE)?;
        Ok((AcceptQueue::System(endpoint, file), address))
    }
}

impl Listener {
    pub fn bind(network: &Network, address: &str) -> Fallible<Listener> {
        let (queue, address) = network.listen(address).map_err(|error| errors::cannot("listen on", address, &error))?;
        Ok(Listener { queue, address, accepting: FairLock::default(), is_closed: false.into() })
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.is_closed.load(Relaxed)
    }

    pub fn close(&self) {
        self.is_closed.store(true, Relaxed);
        match &self.queue {
            AcceptQueue::System(endpoint, file) => {
                if let Some(file) = file {
                    file.remove();
                }
                endpoint.close();
            }
            AcceptQueue::Simulated(listener) => listener.close(),
        }
    }

    pub async fn accept(&self, sources: &Arc<Sources>) -> Fallible<Connection> {
        let _guard = self.accepting.lock().await;
        let socket = poll_fn(|context| self.poll_accept(sources, context)).await;
        socket.map(Connection::new).map_err(|error| errors::cannot("accept on", &self.address, &error))
    }

    fn poll_accept(&self, sources: &Arc<Sources>, context: &mut Context) -> Poll<io::Result<Socket>> {
        let accept = |listener: &TcpListener| loop {
            match self.accept_now(listener) {
                // That client has given up, which is not an error of the listener.
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                accepted => return accepted,
            }
        };
        match &self.queue {
            AcceptQueue::System(endpoint, _) => {
                let accepted = endpoint.poll(Direction::Read, context, accept)?;
                accepted.map(|(stream, peer)| Socket::system(sources, stream, peer))
            }
            AcceptQueue::Simulated(listener) => {
                listener.poll_accept(context).map_ok(|(stream, peer)| Socket::simulated(stream, peer))
            }
        }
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

/// Resolves an address. This blocks, unless the host is written as a number.
fn look_up(address: &str) -> io::Result<Vec<SocketAddr>> {
    split_host_and_port(address)?;
    // With no descriptor to spare, the resolver says that the name is unknown.
    let explain = |error| std::io::pipe().err().unwrap_or_else(|| errors::with_code("dns", error));
    Ok(address.to_socket_addrs().map_err(explain)?.collect())
}

impl Connection {
    fn new(socket: Socket) -> Connection {
        Connection { reader: Reader::new(socket), writing: FairLock::default() }
    }

    pub async fn open(network: Network, address: String) -> Fallible<Connection> {
        let socket = network.connect(&address).await;
        socket.map(Connection::new).map_err(|error| errors::cannot("connect to", address, &error))
    }

    pub(super) fn socket(&self) -> &Socket {
        self.reader.source()
    }

    pub fn peer(&self) -> &Address {
        self.socket().peer()
    }

    pub async fn write(&self, mut bytes: &[u8]) -> Fallible<()> {
        let _guard = self.writing.lock().await;
        loop {
            let written = poll_fn(|context| self.socket().poll_write(context, bytes)).await;
            bytes = &bytes[written.map_err(|error| errors::cannot("write to", self.peer(), &error))?..];
            if bytes.is_empty() {
                return Ok(());
            }
        }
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
        self.socket().poll_write(context, bytes)
    }

    fn poll_close(&self, _: &mut Context) -> Poll<io::Result<()>> {
        self.close_write();
        Poll::Ready(Ok(()))
    }

    fn shared_lock(&self) -> Option<&FairLock> {
        Some(&self.writing)
    }
}
