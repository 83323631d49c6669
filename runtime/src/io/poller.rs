//! Readiness of sockets and pipes, turned into calls of `Waker`s.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use foldhash::HashMap;
use mio::event::Source;
use mio::{Events, Interest, Token};
use parking_lot::Mutex;
use smallvec::SmallVec;

/// More events at a time save system calls, and delay the first of them.
const EVENTS: usize = 256;

const BELL: Token = Token(0);

/// The right to wait for events. One worker has it at a time.
pub(crate) struct Poller {
    poll: mio::Poll,
    events: Events,
    sources: Arc<Sources>,
}

/// All that the poller listens to.
pub struct Sources {
    registry: mio::Registry,
    bell: mio::Waker,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    last_token: usize,
    sources: HashMap<Token, Arc<Mutex<[Readiness; 2]>>>,
}

#[derive(Clone, Copy)]
pub enum Direction {
    Read,
    Write,
}

#[derive(Default)]
struct Readiness {
    /// Counts events, so that one that comes during an attempt is not lost.
    events: u64,
    /// The count at which an attempt would have blocked.
    exhausted_at: Option<u64>,
    wakers: SmallVec<[Waker; 1]>,
}

/// A non-blocking socket or pipe that futures can wait on.
pub struct Polled<S: Source> {
    source: S,
    token: Token,
    readiness: Arc<Mutex<[Readiness; 2]>>,
    sources: Arc<Sources>,
}

impl Poller {
    pub(crate) fn new() -> io::Result<(Poller, Arc<Sources>)> {
        let poll = mio::Poll::new()?;
        let (registry, bell) = (poll.registry().try_clone()?, mio::Waker::new(poll.registry(), BELL)?);
        let sources = Arc::new(Sources { registry, bell, table: Mutex::default() });
        Ok((Poller { poll, events: Events::with_capacity(EVENTS), sources: sources.clone() }, sources))
    }

    /// Waits for events, the bell or the time, and gives the wakers to call. It may return early.
    pub(crate) fn wait(&mut self, timeout: Option<Duration>) -> Vec<Waker> {
        let mut wakers = Vec::new();
        if self.poll.poll(&mut self.events, timeout).is_err() {
            return wakers;
        }
        let table = self.sources.table.lock();
        for event in &self.events {
            let Some(readiness) = table.sources.get(&event.token()) else { continue };
            let ready = [event.is_readable() || event.is_read_closed(), event.is_writable() || event.is_write_closed()];
            for (readiness, _) in readiness.lock().iter_mut().zip(ready).filter(|(_, ready)| *ready || event.is_error())
            {
                readiness.events += 1;
                wakers.extend(readiness.wakers.drain(..));
            }
        }
        wakers
    }
}

impl Sources {
    /// Ends the current [`Poller::wait`], or the next.
    pub(crate) fn ring(&self) {
        // It fails only if the poller is gone, and then nobody waits.
        _ = self.bell.wake();
    }

    pub fn register<S: Source>(self: &Arc<Self>, source: S, interest: Interest) -> io::Result<Polled<S>> {
        let readiness = Arc::<Mutex<[Readiness; 2]>>::default();
        let mut table = self.table.lock();
        table.last_token += 1;
        let token = Token(table.last_token);
        table.sources.insert(token, readiness.clone());
        drop(table);
        let mut polled = Polled { source, token, readiness, sources: self.clone() };
        self.registry.register(&mut polled.source, token, interest)?;
        Ok(polled)
    }
}

impl<S: Source> Polled<S> {
    pub fn source(&self) -> &S {
        &self.source
    }

    /// Repeats `attempt` for as long as it would block, each time that the source has become ready.
    pub fn poll<T>(
        &self,
        direction: Direction,
        context: &mut Context,
        mut attempt: impl FnMut(&S) -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        loop {
            let events = {
                let readiness = &mut self.readiness.lock()[direction as usize];
                if readiness.exhausted_at == Some(readiness.events) {
                    if !readiness.wakers.iter().any(|waker| waker.will_wake(context.waker())) {
                        readiness.wakers.push(context.waker().clone());
                    }
                    return Poll::Pending;
                }
                readiness.events
            };
            match attempt(&self.source) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.readiness.lock()[direction as usize].exhausted_at = Some(events);
                }
                result => return Poll::Ready(result),
            }
        }
    }
}

impl<S: Source> Drop for Polled<S> {
    fn drop(&mut self) {
        // It fails only if the source was never registered.
        _ = self.sources.registry.deregister(&mut self.source);
        self.sources.table.lock().sources.remove(&self.token);
    }
}
