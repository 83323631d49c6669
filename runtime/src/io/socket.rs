//! One end of a connection, which is the system's or a simulated network's. This is the seam between the two: readers,
//! TLS, HTTP and WebSocket are the same code on both.

use std::fmt::{self, Display};
use std::future::poll_fn;
use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::net::{Shutdown, SocketAddr};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use mio::Interest;
use mio::net::TcpStream;
use socket2::SockRef;

use super::address::Address;
use super::clock::Clock;
use super::endpoint::Endpoint;
use super::poller::{Direction, Sources, TCP_EVENTS};
use super::reader::{ByteSource, append};
use super::simulated::SimulatedStream;

pub struct Socket {
    raw: RawSocket,
    peer: Address,
}

enum RawSocket {
    /// A Unix socket has this type too. It answers the same system calls, apart from the options of TCP.
    System(Endpoint<TcpStream>),
    Simulated(SimulatedStream),
}

/// A socket for code that makes its own reads and writes. Each fails with `WouldBlock` in place of waiting.
pub(super) trait NonBlocking: Read + Write {}

impl<T: Read + Write> NonBlocking for T {}

impl Socket {
    pub(super) fn system(sources: &Arc<Sources>, stream: TcpStream, peer: Address) -> io::Result<Socket> {
        let interest = if peer.is_unix() {
            Interest::READABLE | Interest::WRITABLE
        } else {
            // Without `TCP_NODELAY`, a request in two writes waits 40 ms. Setting it fails only on a dead socket, which
            // a read then reports.
            _ = stream.set_nodelay(true);
            TCP_EVENTS
        };
        Ok(Socket { raw: RawSocket::System(Endpoint::new(sources, stream, interest)?), peer })
    }

    pub(super) fn simulated(stream: SimulatedStream, peer: Address) -> Socket {
        Socket { raw: RawSocket::Simulated(stream), peer }
    }

    /// Opens a TCP connection of the system.
    pub(super) async fn connect_to(sources: &Arc<Sources>, peer: SocketAddr) -> io::Result<Socket> {
        let socket = Socket::system(sources, TcpStream::connect(peer)?, Address::Tcp(peer))?;
        let connected = |stream: &TcpStream| match (stream.take_error()?, stream.peer_addr()) {
            (Some(error), _) => Err(error),
            (None, Err(error)) if error.kind() == ErrorKind::NotConnected => Err(ErrorKind::WouldBlock.into()),
            (None, peer) => peer,
        };
        if let RawSocket::System(endpoint) = &socket.raw {
            poll_fn(|context| endpoint.poll(Direction::Write, context, connected)).await?;
        }
        Ok(socket)
    }

    pub(super) fn peer(&self) -> &Address {
        &self.peer
    }

    pub(super) fn is_simulated(&self) -> bool {
        matches!(self.raw, RawSocket::Simulated(_))
    }

    /// Returns a clock by which to measure how long the peer takes.
    pub(super) fn clock(&self) -> Arc<Clock> {
        match &self.raw {
            RawSocket::System(_) => Arc::new(Clock::start(false)),
            RawSocket::Simulated(stream) => stream.clock(),
        }
    }

    /// Passes up to `max` bytes to `take` and returns their number, which is zero at the end.
    pub(super) fn poll_read(
        &self,
        context: &mut Context,
        max: usize,
        take: impl FnOnce(&[u8]),
    ) -> Poll<io::Result<usize>> {
        match &self.raw {
            RawSocket::System(endpoint) => endpoint.poll_read(context, max, take),
            RawSocket::Simulated(stream) => {
                pending_if_blocked(stream.attempt(Some(context.waker())).read_with(max, take))
            }
        }
    }

    pub(super) fn poll_write(&self, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        match &self.raw {
            RawSocket::System(endpoint) => endpoint.poll(Direction::Write, context, |mut stream| stream.write(bytes)),
            RawSocket::Simulated(stream) => pending_if_blocked(stream.attempt(Some(context.waker())).write(bytes)),
        }
    }

    pub(super) fn poll_write_parts(&self, context: &mut Context, parts: &[IoSlice]) -> Poll<io::Result<usize>> {
        match &self.raw {
            RawSocket::System(endpoint) => {
                endpoint.poll(Direction::Write, context, |stream| SockRef::from(stream).send_vectored(parts))
            }
            RawSocket::Simulated(stream) => {
                pending_if_blocked(stream.attempt(Some(context.waker())).write_vectored(parts))
            }
        }
    }

    /// Repeats a read or a write for as long as it would block, each time that the socket has become ready.
    pub(super) fn poll_with<T>(
        &self,
        direction: Direction,
        context: &mut Context,
        mut attempt: impl FnMut(&mut dyn NonBlocking) -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        match &self.raw {
            RawSocket::System(endpoint) => endpoint.poll(direction, context, |mut stream| attempt(&mut stream)),
            RawSocket::Simulated(stream) => pending_if_blocked(attempt(&mut stream.attempt(Some(context.waker())))),
        }
    }

    /// Makes a read or a write once, for a caller that will not wait.
    pub(super) fn try_with<T>(&self, attempt: impl FnOnce(&mut dyn NonBlocking) -> io::Result<T>) -> io::Result<T> {
        match &self.raw {
            RawSocket::System(endpoint) => endpoint.with(|mut stream| attempt(&mut stream)),
            RawSocket::Simulated(stream) => attempt(&mut stream.attempt(None)),
        }
    }

    /// Is ready once the peer has ended this direction, or the socket has failed or been closed. It waits in the place
    /// of a read or a write, so it is for the task that makes those.
    pub(super) fn poll_end(&self, direction: Direction, context: &mut Context) -> Poll<()> {
        match &self.raw {
            RawSocket::System(endpoint) => endpoint.poll_end(direction, context),
            RawSocket::Simulated(stream) => stream.poll_end(direction, context),
        }
    }

    /// Does what [`Socket::poll_end`] does for reading, for one task other than the one that reads.
    pub(super) fn watch_input_end(&self, context: &mut Context) -> Poll<()> {
        match &self.raw {
            RawSocket::System(endpoint) => endpoint.watch_input_end(context),
            RawSocket::Simulated(stream) => stream.watch_input_end(context),
        }
    }

    /// Returns whether a read would have to wait.
    pub(super) fn is_quiet(&self) -> bool {
        match &self.raw {
            RawSocket::System(endpoint) => {
                endpoint.with(|stream| stream.peek(&mut [0])).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
            }
            RawSocket::Simulated(stream) => stream.is_quiet(),
        }
    }

    /// Returns the number of written bytes that the peer has yet to acknowledge, if the system tells. The end of the
    /// stream may count as one.
    pub(super) fn unacknowledged_bytes(&self) -> Option<usize> {
        match &self.raw {
            #[cfg(target_os = "linux")]
            RawSocket::System(endpoint) => Some(endpoint.with(crate::sys::unacknowledged_bytes).unwrap_or(0) as usize),
            #[cfg(not(target_os = "linux"))]
            RawSocket::System(_) => None,
            RawSocket::Simulated(stream) => Some(stream.unacknowledged_bytes()),
        }
    }

    pub(super) fn close_write(&self) {
        match &self.raw {
            // The shutdown fails only if the connection has ended already.
            RawSocket::System(endpoint) => _ = endpoint.with(|stream| stream.shutdown(Shutdown::Write)),
            RawSocket::Simulated(stream) => stream.close_write(),
        }
    }
}

/// Setting an option fails only on a dead socket, which a read or a write then reports.
impl Socket {
    pub(super) fn limit_unsent_bytes(&self, max: u32) {
        match &self.raw {
            #[cfg(target_os = "linux")]
            RawSocket::System(endpoint) => _ = endpoint.with(|stream| SockRef::from(stream).set_tcp_notsent_lowat(max)),
            #[cfg(not(target_os = "linux"))]
            RawSocket::System(_) => {}
            RawSocket::Simulated(stream) => stream.set_options(|options| options.max_unsent_bytes = max as usize),
        }
    }

    /// Makes a write fail once the peer has taken nothing for this long.
    pub(super) fn set_stall_timeout(&self, timeout: Duration) {
        match &self.raw {
            #[cfg(target_os = "linux")]
            RawSocket::System(endpoint) => {
                _ = endpoint.with(|stream| SockRef::from(stream).set_tcp_user_timeout(Some(timeout)));
            }
            #[cfg(not(target_os = "linux"))]
            RawSocket::System(_) => {}
            RawSocket::Simulated(stream) => stream.set_options(|options| options.stall_timeout = Some(timeout)),
        }
    }

    /// Decides whether closing the socket resets the connection, in place of ending it in order.
    pub(super) fn set_reset_on_close(&self, resets: bool) {
        match &self.raw {
            RawSocket::System(endpoint) => {
                _ = endpoint.with(|stream| SockRef::from(stream).set_linger(resets.then_some(Duration::ZERO)));
            }
            RawSocket::Simulated(stream) => stream.set_options(|options| options.resets_on_close = resets),
        }
    }

    /// Says that the socket carries TLS, whose bytes differ from run to run whatever the seed.
    pub(super) fn mark_encrypted(&self) {
        if let RawSocket::Simulated(stream) = &self.raw {
            stream.mark_encrypted();
        }
    }
}

fn pending_if_blocked<T>(result: io::Result<T>) -> Poll<io::Result<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Poll::Pending,
        result => Poll::Ready(result),
    }
}

impl Display for Socket {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.peer.fmt(formatter)
    }
}

impl ByteSource for Socket {
    fn poll_fill(&self, context: &mut Context, bytes: &mut Vec<u8>) -> Poll<io::Result<usize>> {
        self.poll_read(context, usize::MAX, |read| append(bytes, read))
    }

    fn close(&self) {
        match &self.raw {
            RawSocket::System(endpoint) => endpoint.close(),
            RawSocket::Simulated(stream) => stream.close(),
        }
    }
}
