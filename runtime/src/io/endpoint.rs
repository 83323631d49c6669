//! A socket or a pipe on the poller, which one task may close while others wait on it.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::task::{Context, Poll};

use mio::Interest;
use mio::event::Source;
use parking_lot::RwLock;

use super::errors;
use super::poller::{Direction, Polled, Sources};

/// The most bytes that one system call reads. More would save calls on a fast stream, and fit the cache less well.
const SCRATCH_BYTES: usize = 64 << 10;

thread_local! {
    /// Reads land here first, so that a connection needs no buffer of its own while it waits.
    static SCRATCH: RefCell<Box<[u8]>> = RefCell::new(vec![0; SCRATCH_BYTES].into());
}

pub(super) struct Endpoint<S: Source>(RwLock<Option<Polled<S>>>);

impl<S: Source> Endpoint<S> {
    pub(super) fn new(sources: &Arc<Sources>, source: S, interest: Interest) -> io::Result<Endpoint<S>> {
        Ok(Endpoint(RwLock::new(Some(sources.register(source, interest)?))))
    }

    /// Closes the source. The futures that wait on it get an error.
    pub(super) fn close(&self) {
        let polled = self.0.write().take();
        if let Some(polled) = polled {
            polled.wake_all();
        }
    }

    /// Makes a call that does not wait, unless the source has been closed.
    pub(super) fn with<T>(&self, call: impl FnOnce(&S) -> io::Result<T>) -> io::Result<T> {
        call(self.0.read().as_ref().ok_or_else(closed)?.source())
    }

    /// Calls [`Polled::poll`], unless the source has been closed.
    pub(super) fn poll<T>(
        &self,
        direction: Direction,
        context: &mut Context,
        attempt: impl FnMut(&S) -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        self.0.read().as_ref().ok_or_else(closed)?.poll(direction, context, attempt)
    }

    /// Calls [`Polled::poll_end`], and is also ready once the source has been closed.
    pub(super) fn poll_end(&self, direction: Direction, context: &mut Context) -> Poll<()> {
        self.0.read().as_ref().map_or(Poll::Ready(()), |polled| polled.poll_end(direction, context))
    }

    /// Calls [`Polled::watch_input_end`], and is also ready once the source has been closed.
    pub(super) fn watch_input_end(&self, context: &mut Context) -> Poll<()> {
        self.0.read().as_ref().map_or(Poll::Ready(()), |polled| polled.watch_input_end(context))
    }

    /// Passes up to `max` bytes to `take` and returns their number, which is zero at the end.
    pub(super) fn poll_read(
        &self,
        context: &mut Context,
        max: usize,
        take: impl FnOnce(&[u8]),
    ) -> Poll<io::Result<usize>>
    where
        for<'a> &'a S: Read,
    {
        SCRATCH.with_borrow_mut(|scratch| {
            let capacity = max.min(SCRATCH_BYTES);
            let read = |mut source: &S| source.read(&mut scratch[..capacity]);
            let is_short = |count: &usize| (1..capacity).contains(count);
            let count =
                self.0.read().as_ref().ok_or_else(closed)?.poll_draining(Direction::Read, context, read, is_short);
            count.map_ok(|count| {
                take(&scratch[..count]);
                count
            })
        })
    }

    pub(super) async fn write_all(&self, mut bytes: &[u8]) -> io::Result<()>
    where
        for<'a> &'a S: Write,
    {
        loop {
            let count = poll_fn(|context| self.poll(Direction::Write, context, |mut sink| sink.write(bytes))).await?;
            bytes = &bytes[count..];
            if bytes.is_empty() {
                return Ok(());
            }
        }
    }
}

pub(super) fn closed() -> io::Error {
    errors::closed("it has been closed")
}
