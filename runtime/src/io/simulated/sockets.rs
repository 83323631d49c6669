//! The listeners and streams of a simulated network. Each closes when it is dropped.

use std::future::poll_fn;
use std::io::{self, IoSlice, Read, Write};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use super::connection::{Connection, Side, SocketOptions, Waiter};
use super::directory::ListenerId;
use super::network::SimulatedNetwork;
use super::state::StreamId;
use crate::io::address::Address;
use crate::io::clock::Clock;
use crate::io::poller::Direction;

pub(in crate::io) struct SimulatedListener {
    network: Arc<SimulatedNetwork>,
    id: ListenerId,
}

pub(in crate::io) struct SimulatedStream {
    network: Arc<SimulatedNetwork>,
    id: StreamId,
}

/// Reads and writes a stream without blocking. If a call fails with `WouldBlock`, the waker is called once it may not.
pub(in crate::io) struct Attempt<'a> {
    stream: &'a SimulatedStream,
    waker: Option<&'a Waker>,
}

impl SimulatedListener {
    /// Returns the listener with the address that it has been given.
    pub(in crate::io) fn bind(
        network: &Arc<SimulatedNetwork>,
        address: &str,
    ) -> io::Result<(SimulatedListener, Address)> {
        let (id, address) = network.with(|state| state.directory.bind(address))?;
        Ok((SimulatedListener { network: network.clone(), id }, address))
    }

    /// Returns the next stream with the address of its client.
    pub(in crate::io) fn poll_accept(&self, context: &mut Context) -> Poll<io::Result<(SimulatedStream, Address)>> {
        let accepted = self.network.with(|state| state.poll_accept(self.id, context.waker()));
        accepted.map_ok(|(id, client)| (SimulatedStream { network: self.network.clone(), id }, client))
    }

    pub(in crate::io) fn close(&self) {
        self.network.with(|state| state.close_listener(self.id));
    }
}

impl Drop for SimulatedListener {
    fn drop(&mut self) {
        self.close();
    }
}

/// These methods do what those of the same names do for a [`Socket`](crate::io::net::Socket).
impl SimulatedStream {
    /// Returns the stream with the address of its server.
    pub(in crate::io) async fn connect(
        network: &Arc<SimulatedNetwork>,
        address: &str,
    ) -> io::Result<(SimulatedStream, Address)> {
        let (id, server) = network.with(|state| state.start_connect(address))?;
        let stream = SimulatedStream { network: network.clone(), id };
        poll_fn(|context| network.with(|state| state.poll_connect(id, context.waker()))).await?;
        Ok((stream, server))
    }

    pub(in crate::io) fn clock(&self) -> Arc<Clock> {
        self.network.clock()
    }

    pub(in crate::io) fn attempt<'a>(&'a self, waker: Option<&'a Waker>) -> Attempt<'a> {
        Attempt { stream: self, waker }
    }

    pub(in crate::io) fn poll_end(&self, direction: Direction, context: &mut Context) -> Poll<()> {
        match direction {
            Direction::Read => self.poll_end_as(Waiter::Reader, direction, context),
            Direction::Write => self.poll_end_as(Waiter::Writer, direction, context),
        }
    }

    pub(in crate::io) fn watch_input_end(&self, context: &mut Context) -> Poll<()> {
        self.poll_end_as(Waiter::Watcher, Direction::Read, context)
    }

    pub(in crate::io) fn is_quiet(&self) -> bool {
        self.with_connection(|connection, side| connection.is_quiet(side)).unwrap_or(false)
    }

    pub(in crate::io) fn unacknowledged_bytes(&self) -> usize {
        self.with_connection(|connection, side| connection.unacknowledged_bytes(side)).unwrap_or(0)
    }

    pub(in crate::io) fn set_options(&self, set: impl FnOnce(&mut SocketOptions)) {
        self.with_connection(|connection, side| set(connection.options(side)));
    }

    pub(in crate::io) fn mark_encrypted(&self) {
        self.network.with(|state| state.mark_encrypted(self.id));
    }

    pub(in crate::io) fn close_write(&self) {
        self.network.with(|state| state.close_write(self.id));
    }

    pub(in crate::io) fn close(&self) {
        self.network.with(|state| state.close(self.id));
    }

    fn poll_end_as(&self, waiter: Waiter, direction: Direction, context: &mut Context) -> Poll<()> {
        let poll = |connection: &mut Connection, side| {
            if connection.has_ended(side, direction) {
                return Poll::Ready(());
            }
            connection.wait(side, waiter, context.waker());
            Poll::Pending
        };
        self.with_connection(poll).unwrap_or(Poll::Ready(()))
    }

    /// Returns `None` if the stream has been closed.
    fn with_connection<T>(&self, call: impl FnOnce(&mut Connection, Side) -> T) -> Option<T> {
        self.network.with(|state| state.change(self.id, |connection| call(connection, self.id.side())))
    }
}

impl Drop for SimulatedStream {
    fn drop(&mut self) {
        self.close();
    }
}

impl Attempt<'_> {
    /// Passes up to `max` bytes to `take` and returns their number, which is zero at the end.
    pub(in crate::io) fn read_with(&self, max: usize, take: impl FnOnce(&[u8])) -> io::Result<usize> {
        self.stream.network.with(|state| state.read(self.stream.id, self.waker, max, take))
    }
}

impl Read for Attempt<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.read_with(buffer.len(), |bytes| buffer[..bytes.len()].copy_from_slice(bytes))
    }
}

impl Write for Attempt<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, parts: &[IoSlice]) -> io::Result<usize> {
        self.stream.network.with(|state| state.write(self.stream.id, self.waker, parts))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
