//! Readiness of sockets and pipes, turned into calls of `Waker`s.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use foldhash::HashMap;
use mio::event::Source;
use mio::{Events, Interest, Token};
use parking_lot::Mutex;

/// More events at a time save system calls, and delay the first of them.
const EVENT_CAPACITY: usize = 256;

const WAKER_TOKEN: Token = Token(0);

/// The events for which a TCP stream is registered. A read stops short at an urgent byte, so the poller must report
/// those bytes too.
#[cfg(target_os = "linux")]
pub(super) const TCP_EVENTS: Interest = Interest::READABLE.add(Interest::WRITABLE).add(Interest::PRIORITY);
#[cfg(not(target_os = "linux"))]
pub(super) const TCP_EVENTS: Interest = Interest::READABLE.add(Interest::WRITABLE);

/// The right to wait for events. One worker holds the poller at a time.
pub(crate) struct Poller {
    poll: mio::Poll,
    events: Events,
    sources: Arc<Sources>,
}

/// The sockets and pipes that are registered with the poller.
pub struct Sources {
    registry: mio::Registry,
    waker: mio::Waker,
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

/// What is known about one direction of a source.
#[derive(Default)]
struct Readiness {
    /// The number of events so far. With a count, an event that comes during an attempt is not lost.
    events: u64,
    /// The count at which an attempt would have blocked.
    exhausted_at: Option<u64>,
    /// True once the other side has closed or failed, which no later event will report again.
    ended: bool,
    /// True if a short read shows that nothing is left. That holds for a TCP stream on Linux until it is sent an urgent
    /// byte, and not for a pipe, whose writer can have it deliver one packet for each read.
    short_read_drains: bool,
    waker: Option<Waker>,
    /// The waker of a task that waits only for the end, while another may read or write.
    watcher: Option<Waker>,
}

/// A non-blocking socket or pipe that futures can wait on, one at a time in each direction.
pub struct Polled<S: Source> {
    source: S,
    token: Token,
    readiness: Arc<Mutex<[Readiness; 2]>>,
    sources: Arc<Sources>,
}

impl Poller {
    pub(crate) fn new() -> io::Result<(Poller, Arc<Sources>)> {
        let poll = mio::Poll::new()?;
        let registry = poll.registry().try_clone()?;
        let waker = mio::Waker::new(poll.registry(), WAKER_TOKEN)?;
        let sources = Arc::new(Sources { registry, waker, table: Mutex::default() });
        Ok((Poller { poll, events: Events::with_capacity(EVENT_CAPACITY), sources: sources.clone() }, sources))
    }

    /// Waits for events, [`Sources::wake_poller`] or the timeout, and returns the wakers to call. The wait may end
    /// early.
    pub(crate) fn wait(&mut self, timeout: Option<Duration>) -> Vec<Waker> {
        let mut wakers = Vec::new();
        if self.poll.poll(&mut self.events, timeout).is_err() {
            return wakers;
        }
        let table = self.sources.table.lock();
        for event in &self.events {
            let Some(readiness) = table.sources.get(&event.token()) else { continue };
            let changes =
                [(event.is_readable(), event.is_read_closed()), (event.is_writable(), event.is_write_closed())];
            for (readiness, (ready, closed)) in readiness.lock().iter_mut().zip(changes) {
                readiness.ended |= closed || event.is_error();
                readiness.short_read_drains &= !readiness.ended && !event.is_priority();
                if ready || readiness.ended {
                    readiness.events += 1;
                    wakers.extend(readiness.waker.take());
                }
                if readiness.ended {
                    wakers.extend(readiness.watcher.take());
                }
            }
        }
        wakers
    }
}

impl Sources {
    /// Ends the current [`Poller::wait`], or the next.
    pub(crate) fn wake_poller(&self) {
        // Waking fails only if the poller is gone, and then nobody waits.
        _ = self.waker.wake();
    }

    /// True if the poller has no event to report.
    pub(crate) fn is_empty(&self) -> bool {
        self.table.lock().sources.is_empty()
    }

    /// True if an event could wake a task. A wait that has been cancelled counts until its source's next event.
    pub(super) fn is_awaited(&self) -> bool {
        let has_waker = |readiness: &Readiness| readiness.waker.is_some() || readiness.watcher.is_some();
        self.table.lock().sources.values().any(|source| source.lock().iter().any(has_waker))
    }

    pub fn register<S: Source>(self: &Arc<Self>, source: S, interest: Interest) -> io::Result<Polled<S>> {
        let readiness = Arc::<Mutex<[Readiness; 2]>>::default();
        readiness.lock()[Direction::Read as usize].short_read_drains = interest.is_priority();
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
        attempt: impl FnMut(&S) -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        self.poll_draining(direction, context, attempt, |_| false)
    }

    /// Repeats a read as [`Polled::poll`] does. Where a short read shows that the next would block, this saves that
    /// call.
    pub(super) fn poll_draining<T>(
        &self,
        direction: Direction,
        context: &mut Context,
        mut attempt: impl FnMut(&S) -> io::Result<T>,
        is_short: impl Fn(&T) -> bool,
    ) -> Poll<io::Result<T>> {
        loop {
            let (events, short_read_drains) = {
                let readiness = &mut self.readiness.lock()[direction as usize];
                if readiness.exhausted_at == Some(readiness.events) {
                    readiness.waker = Some(context.waker().clone());
                    return Poll::Pending;
                }
                (readiness.events, readiness.short_read_drains)
            };
            let exhaust = || self.readiness.lock()[direction as usize].exhausted_at = Some(events);
            match attempt(&self.source) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => exhaust(),
                result => {
                    if short_read_drains && result.as_ref().is_ok_and(is_short) {
                        exhaust();
                    }
                    return Poll::Ready(result);
                }
            }
        }
    }

    /// Is ready once the other side has closed this direction or failed, even if there is unread input. It waits in
    /// the place of a read or a write, so it is for the task that makes those.
    pub(super) fn poll_end(&self, direction: Direction, context: &mut Context) -> Poll<()> {
        self.poll_end_in(direction, context, |readiness| &mut readiness.waker)
    }

    /// Does what [`Polled::poll_end`] does for reading, for one task other than the one that reads.
    pub(super) fn watch_input_end(&self, context: &mut Context) -> Poll<()> {
        self.poll_end_in(Direction::Read, context, |readiness| &mut readiness.watcher)
    }

    fn poll_end_in(
        &self,
        direction: Direction,
        context: &mut Context,
        slot: fn(&mut Readiness) -> &mut Option<Waker>,
    ) -> Poll<()> {
        let readiness = &mut self.readiness.lock()[direction as usize];
        if readiness.ended {
            return Poll::Ready(());
        }
        *slot(readiness) = Some(context.waker().clone());
        Poll::Pending
    }

    /// Wakes the futures that wait on the source, as an event would.
    pub(super) fn wake_all(&self) {
        let wakers = self.readiness.lock().each_mut().map(|readiness| {
            readiness.events += 1;
            [readiness.waker.take(), readiness.watcher.take()]
        });
        for waker in wakers.into_iter().flatten().flatten() {
            waker.wake();
        }
    }
}

impl<S: Source> Drop for Polled<S> {
    fn drop(&mut self) {
        // Deregistering fails only if the source was never registered.
        _ = self.sources.registry.deregister(&mut self.source);
        self.sources.table.lock().sources.remove(&self.token);
    }
}
