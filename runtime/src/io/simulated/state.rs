//! Carries out the calls of simulated sockets: it finds the connection, asks for faults, and notes what happens.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind, IoSlice};
use std::task::{Poll, Waker};
use std::time::Duration;

use super::connection::{Connection, Side, Waiter};
use super::directory::{Directory, ListenerId};
use super::events::{EventLog, Excerpt};
use super::faults::{Faults, ResetPoint};
use crate::choices::Question;
use crate::io::address::Address;
use crate::io::clock::time_after;
use crate::io::endpoint::closed;

/// The most bytes in one read, as for a socket of the system.
const MAX_READ_BYTES: usize = 64 << 10;

/// How long a socket stays full after a short write. The peer can read the first part meanwhile, and a cancel can come.
const SHORT_WRITE_PAUSE: Duration = Duration::from_micros(200);

/// Names one end of a connection.
#[derive(Clone, Copy)]
pub(super) struct StreamId {
    number: u64,
    side: Side,
}

pub(super) struct State {
    /// The time of the call in progress.
    pub(super) now: u64,
    pub(super) directory: Directory,
    pub(super) log: EventLog,
    /// The wakers to call once the lock is released.
    pub(super) woken: Vec<Waker>,
    faults: Faults,
    /// A connection stays until both of its ends are closed.
    entries: BTreeMap<u64, Entry>,
    last_number: u64,
    /// The `alarm` of each entry that has one, with its number.
    alarms: BTreeSet<(u64, u64)>,
}

struct Entry {
    connection: Connection,
    server: Address,
    /// When the connection next has something to do by itself.
    alarm: Option<u64>,
    /// True once a listener has taken the connection into its backlog.
    is_established: bool,
    is_encrypted: bool,
    /// True if the server has read since it last wrote, so that its next write begins a reply.
    owes_reply: bool,
}

/// These methods open and close connections.
impl State {
    pub(super) fn new(faults: Faults, log: EventLog) -> State {
        State {
            now: 0,
            directory: Directory::default(),
            log,
            woken: Vec::new(),
            faults,
            entries: BTreeMap::new(),
            last_number: 0,
            alarms: BTreeSet::new(),
        }
    }

    /// Begins to connect. The client's end counts as full until its request has reached the server.
    pub(super) fn start_connect(&mut self, address: &str) -> io::Result<(StreamId, Address)> {
        let server = self.directory.resolve(address)?;
        self.last_number += 1;
        let id = StreamId { number: self.last_number, side: Side::Client };
        self.log.action(self.now, id.number, format_args!("connects to {}", address.escape_debug()));
        let entry = Entry {
            connection: Connection::new(server.is_unix()),
            server: server.clone(),
            alarm: None,
            is_established: false,
            is_encrypted: false,
            owes_reply: false,
        };
        self.entries.insert(id.number, entry);
        let due = self.arrival_time(id.number);
        self.change(id, |connection| connection.fill_until(Side::Client, due.max(connection.held_until())));
        Ok((id, server))
    }

    pub(super) fn poll_connect(&mut self, id: StreamId, waker: &Waker) -> Poll<io::Result<()>> {
        let entry = open_entry(&mut self.entries, id)?;
        if entry.connection.is_full(id.side, self.now) {
            entry.connection.wait_for_room(id.side, waker);
            return Poll::Pending;
        }
        let found = self.directory.find(&entry.server);
        let listener = found.inspect_err(|_| self.log.action(self.now, id.number, "finds that nothing listens"))?;
        if !entry.server.is_unix() && self.faults.refuses(id.number, self.now) {
            self.log.fault(self.now, id.number, "The connection is refused");
            return Poll::Ready(Err(io::Error::from_raw_os_error(libc::ECONNREFUSED)));
        }
        entry.is_established = true;
        self.woken.extend(self.directory.enqueue(listener, id.number, &entry.server));
        Poll::Ready(Ok(()))
    }

    pub(super) fn poll_accept(&mut self, listener: ListenerId, waker: &Waker) -> Poll<io::Result<(StreamId, Address)>> {
        let listening = self.directory.listener(listener).ok_or_else(closed)?;
        let Some((number, client)) = listening.backlog.pop_front() else {
            listening.waker = Some(waker.clone());
            return Poll::Pending;
        };
        self.log.action(self.now, number, "accepts");
        Poll::Ready(Ok((StreamId { number, side: Side::Server }, client)))
    }

    /// The connections that have not been accepted are reset.
    pub(super) fn close_listener(&mut self, listener: ListenerId) {
        let Some(listening) = self.directory.remove(listener) else { return };
        self.woken.extend(listening.waker);
        let now = self.now;
        for (number, _) in listening.backlog {
            self.log.action(now, number, "stops listening without having accepted");
            self.change(StreamId { number, side: Side::Server }, |connection| {
                connection.sever(now);
                connection.close(Side::Server, now);
            });
        }
    }

    pub(super) fn close_write(&mut self, id: StreamId) {
        if open_entry(&mut self.entries, id).is_ok_and(|entry| entry.connection.can_send(id.side)) {
            self.log.action(self.now, id.number, "ends its output");
            let due = self.arrival_time(id.number);
            self.change(id, |connection| connection.close_write(id.side, due));
        }
    }

    pub(super) fn close(&mut self, id: StreamId) {
        let Ok(entry) = open_entry(&mut self.entries, id) else { return };
        if !entry.is_established {
            return self.remove(id.number);
        }
        let tells_peer = entry.connection.can_send(id.side) && !entry.connection.is_closed(id.side.peer());
        self.log.action(self.now, id.number, "closes");
        let due = if tells_peer { self.arrival_time(id.number) } else { self.now };
        self.change(id, |connection| connection.close(id.side, due));
    }

    fn remove(&mut self, number: u64) {
        self.faults.forget(number);
        if let Some(alarm) = self.entries.remove(&number).and_then(|entry| entry.alarm) {
            self.alarms.remove(&(alarm, number));
        }
    }
}

/// These methods move bytes. A call without a waker will not be repeated, so it is never cut short.
impl State {
    pub(super) fn read(
        &mut self,
        id: StreamId,
        waker: Option<&Waker>,
        max: usize,
        take: impl FnOnce(&[u8]),
    ) -> io::Result<usize> {
        let entry = open_entry(&mut self.entries, id)?;
        let bytes = match entry.connection.readable(id.side) {
            Ok(bytes) => bytes,
            Err(error) => {
                if error.kind() != ErrorKind::WouldBlock {
                    self.log.action(self.now, id.number, format_args!("fails to read: {}", error.kind()));
                } else if let Some(waker) = waker {
                    entry.connection.wait(id.side, Waiter::Reader, waker);
                }
                return Err(error);
            }
        };
        if bytes.is_empty() {
            self.log.action(self.now, id.number, "reads the end of the input");
            return Ok(0);
        }
        let mut count = bytes.len().min(max).min(MAX_READ_BYTES);
        if waker.is_some()
            && let Some(fewer) = self.faults.shorten(Question::ShortRead, id.number, count, entry.is_encrypted)
        {
            self.log.fault(self.now, id.number, format_args!("A read stops after byte {fewer}"));
            count = fewer;
        }
        let excerpt = Excerpt { bytes: &bytes[..count], is_encrypted: entry.is_encrypted };
        self.log.action(self.now, id.number, format_args!("reads {excerpt}"));
        take(excerpt.bytes);
        entry.owes_reply |= id.side == Side::Server;
        self.change(id, |connection| connection.consume(id.side, count));
        Ok(count)
    }

    pub(super) fn write(&mut self, id: StreamId, waker: Option<&Waker>, parts: &[IoSlice]) -> io::Result<usize> {
        let entry = open_entry(&mut self.entries, id)?;
        let room = entry.connection.writable(id.side).inspect_err(|error| {
            self.log.action(self.now, id.number, format_args!("fails to write: {}", error.kind()));
        })?;
        let length: usize = parts.iter().map(|part| part.len()).sum();
        let mut count = length.min(room);
        match waker {
            _ if length == 0 => return Ok(0),
            None if room == 0 => return Err(ErrorKind::WouldBlock.into()),
            None => {}
            Some(waker) if entry.connection.is_full(id.side, self.now) => {
                entry.connection.wait_for_room(id.side, waker);
                return Err(ErrorKind::WouldBlock.into());
            }
            Some(_) => {
                if let Some(fewer) = self.faults.shorten(Question::ShortWrite, id.number, count, entry.is_encrypted) {
                    self.log.fault(self.now, id.number, format_args!("A write stops after byte {fewer}"));
                    entry.connection.fill_until(id.side, time_after(self.now, SHORT_WRITE_PAUSE));
                    count = fewer;
                }
            }
        }
        let bytes = first_bytes(parts, count);
        let excerpt = Excerpt { bytes: &bytes, is_encrypted: entry.is_encrypted };
        self.log.action(self.now, id.number, format_args!("writes {excerpt}"));
        self.transmit(id, &bytes);
        Ok(count)
    }

    /// Sends bytes that a write has taken. The write succeeds whatever becomes of them, as a real one does.
    fn transmit(&mut self, id: StreamId, bytes: &[u8]) {
        let (now, due) = (self.now, self.arrival_time(id.number));
        let Some(entry) = self.entries.get_mut(&id.number) else { return };
        let begins_reply = id.side == Side::Server && std::mem::take(&mut entry.owes_reply);
        let mut reset = None;
        if entry.may_have_faults() {
            if begins_reply && let Some(silence) = self.faults.lost_reply(id.number, now) {
                let words = format_args!("The reply is lost, and the connection is reset after {silence:?}");
                self.log.fault(now, id.number, words);
                entry.connection.sever(time_after(now, silence));
            } else {
                reset = self.faults.reset(id.number, now);
            }
        }
        if reset == Some(ResetPoint::BeforeBytes) {
            self.log.fault(now, id.number, "The connection is reset before those bytes arrive");
            entry.connection.sever(due);
        }
        entry.connection.send(id.side, bytes, now, due);
        if reset == Some(ResetPoint::AfterBytes) {
            self.log.fault(now, id.number, "The connection is reset behind those bytes");
            entry.connection.sever(due);
        }
        self.advance_connection(id.number);
    }

    /// Returns when a packet that is sent now arrives, unless a partition or an earlier packet holds it up.
    fn arrival_time(&mut self, number: u64) -> u64 {
        let now = self.now;
        let Some(entry) = self.entries.get_mut(&number).filter(|entry| entry.may_have_faults()) else { return now };
        if entry.connection.held_until() <= now
            && let Some(length) = self.faults.partition(number, &entry.server, now)
        {
            let server = &entry.server;
            self.log.fault(
                now,
                number,
                format_args!("A partition cuts the connection to {server}, and heals after {length:?}"),
            );
            entry.connection.hold_until(time_after(now, length));
        }
        let Some(delay) = self.faults.delay(number) else { return now };
        self.log.fault(now, number, format_args!("The packet is delayed by {delay:?}"));
        time_after(now, delay)
    }

    pub(super) fn mark_encrypted(&mut self, id: StreamId) {
        if let Ok(entry) = open_entry(&mut self.entries, id) {
            entry.is_encrypted = true;
        }
    }
}

/// These methods keep each connection up with the time.
impl State {
    /// Calls `change` with the connection of an end, unless that end has been closed, and then does what follows.
    pub(super) fn change<T>(&mut self, id: StreamId, change: impl FnOnce(&mut Connection) -> T) -> Option<T> {
        let result = change(&mut open_entry(&mut self.entries, id).ok()?.connection);
        self.advance_connection(id.number);
        Some(result)
    }

    pub(super) fn next_alarm(&self) -> Option<u64> {
        self.alarms.first().map(|&(time, _)| time)
    }

    pub(super) fn advance(&mut self) {
        while let Some(&(time, number)) = self.alarms.first()
            && time <= self.now
        {
            self.advance_connection(number);
        }
    }

    fn advance_connection(&mut self, number: u64) {
        let Some(entry) = self.entries.get_mut(&number) else { return };
        if let Some(old) = entry.alarm {
            self.alarms.remove(&(old, number));
        }
        entry.alarm = entry.connection.advance(self.now);
        self.alarms.extend(entry.alarm.map(|time| (time, number)));
        self.woken.append(&mut entry.connection.woken);
        if Side::BOTH.into_iter().all(|side| entry.connection.is_closed(side)) {
            self.remove(number);
        }
    }
}

impl StreamId {
    pub(super) fn side(self) -> Side {
        self.side
    }
}

impl Entry {
    /// No network lies between the ends of a Unix socket, and a fault would be wasted on a broken connection.
    fn may_have_faults(&self) -> bool {
        !self.server.is_unix() && !self.connection.is_broken()
    }
}

fn open_entry(entries: &mut BTreeMap<u64, Entry>, id: StreamId) -> io::Result<&mut Entry> {
    entries.get_mut(&id.number).filter(|entry| !entry.connection.is_closed(id.side)).ok_or_else(closed)
}

fn first_bytes(parts: &[IoSlice], count: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(count);
    for part in parts {
        bytes.extend_from_slice(&part[..part.len().min(count - bytes.len())]);
    }
    bytes
}
