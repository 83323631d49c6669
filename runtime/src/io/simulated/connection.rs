//! Both ends of one connection, and the packets between them. Errors are those that Linux gives.
//!
//! Packets arrive in the order in which they were sent. Bytes are dropped only ahead of a reset, so an end never sees a
//! gap, or an orderly end of input that comes too early.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::task::Waker;
use std::time::Duration;

use bytes::{Buf, BytesMut};

use crate::io::clock::time_after;
use crate::io::poller::Direction;

// The buffers are about as large as Linux lets them be. Smaller ones would block a script that writes before it reads and
// really works, and larger ones would hide back-pressure.
const RECEIVE_BUFFER_BYTES: usize = 256 << 10;
const SEND_BUFFER_BYTES: usize = 2 << 20;
const UNIX_BUFFER_BYTES: usize = 208 << 10;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Client,
    Server,
}

/// Who waits on an end. Each has a waker of its own.
#[derive(Clone, Copy)]
pub(super) enum Waiter {
    Reader,
    Writer,
    /// A task that waits for the end of the input, while another reads.
    Watcher,
}

pub(in crate::io) struct SocketOptions {
    pub(in crate::io) max_unsent_bytes: usize,
    pub(in crate::io) stall_timeout: Option<Duration>,
    pub(in crate::io) resets_on_close: bool,
}

pub(super) struct Connection {
    ends: [End; 2],
    is_unix: bool,
    /// No packet arrives before this time.
    held_until: u64,
    /// The wakers that are to be called.
    pub(super) woken: Vec<Waker>,
}

#[derive(Default)]
struct End {
    /// All that the peer has written and this end has not read. The first `arrived` bytes can be read.
    input: BytesMut,
    arrived: usize,
    /// The packets on their way to this end.
    packets: VecDeque<Packet>,
    /// When bytes last arrived, or began to wait with none before them.
    moved_at: u64,
    has_input_ended: bool,
    has_output_ended: bool,
    is_closed: bool,
    is_reset: bool,
    /// The number of an error that the next call reports. Only one call does.
    error: Option<i32>,
    /// The end takes no write before this time.
    full_until: u64,
    is_waiting_for_room: bool,
    options: SocketOptions,
    wakers: [Option<Waker>; 3],
}

struct Packet {
    due: u64,
    payload: Payload,
}

#[derive(Clone, Copy, PartialEq)]
enum Payload {
    /// The next bytes of the input, by their number.
    Data(usize),
    Fin,
    Reset,
}

impl Side {
    pub(super) const BOTH: [Side; 2] = [Side::Client, Side::Server];

    pub(super) fn peer(self) -> Side {
        if self == Side::Client { Side::Server } else { Side::Client }
    }
}

impl Default for SocketOptions {
    fn default() -> SocketOptions {
        SocketOptions { max_unsent_bytes: SEND_BUFFER_BYTES, stall_timeout: None, resets_on_close: false }
    }
}

/// These methods are the calls of one end.
impl Connection {
    pub(super) fn new(is_unix: bool) -> Connection {
        Connection { ends: Default::default(), is_unix, held_until: 0, woken: Vec::new() }
    }

    pub(super) fn options(&mut self, side: Side) -> &mut SocketOptions {
        &mut self.end_mut(side).options
    }

    pub(super) fn wait(&mut self, side: Side, waiter: Waiter, waker: &Waker) {
        self.end_mut(side).wakers[waiter as usize] = Some(waker.clone());
    }

    pub(super) fn wait_for_room(&mut self, side: Side, waker: &Waker) {
        self.end_mut(side).is_waiting_for_room = true;
        self.wait(side, Waiter::Writer, waker);
    }

    /// Returns the bytes that can be read, which are none at the end of the input.
    pub(super) fn readable(&mut self, side: Side) -> io::Result<&[u8]> {
        let end = self.end_mut(side);
        if end.arrived > 0 || end.has_input_ended {
            return Ok(&end.input[..end.arrived]);
        }
        match end.error.take() {
            Some(number) => Err(io::Error::from_raw_os_error(number)),
            None if end.is_reset => Ok(&[]),
            None => Err(ErrorKind::WouldBlock.into()),
        }
    }

    pub(super) fn consume(&mut self, side: Side, count: usize) {
        let end = self.end_mut(side);
        end.input.advance(count);
        end.arrived -= count;
        if end.input.is_empty() {
            end.input = BytesMut::new();
        }
    }

    /// Returns how many bytes a write may send.
    pub(super) fn writable(&mut self, side: Side) -> io::Result<usize> {
        let end = self.end_mut(side);
        if end.is_reset || end.has_output_ended {
            return Err(io::Error::from_raw_os_error(end.error.take().unwrap_or(libc::EPIPE)));
        }
        Ok(self.room(side))
    }

    pub(super) fn send(&mut self, side: Side, bytes: &[u8], now: u64, due: u64) {
        let peer = self.end_mut(side.peer());
        if peer.input.len() == peer.arrived {
            peer.moved_at = now;
        }
        peer.input.extend_from_slice(bytes);
        match peer.packets.back_mut() {
            Some(Packet { due: last, payload: Payload::Data(count) }) if due <= now.max(*last) => *count += bytes.len(),
            _ => peer.packets.push_back(Packet { due, payload: Payload::Data(bytes.len()) }),
        }
    }

    pub(super) fn close_write(&mut self, side: Side, due: u64) {
        if self.can_send(side) {
            self.end_mut(side).has_output_ended = true;
            self.end_mut(side.peer()).packets.push_back(Packet { due, payload: Payload::Fin });
            self.wake(side, Waiter::Writer);
        }
    }

    /// Closing with input unread resets the connection, which tells the peer that not all it sent was taken.
    pub(super) fn close(&mut self, side: Side, due: u64) {
        let end = self.end(side);
        let aborts = end.arrived > 0 || (end.options.resets_on_close && !self.is_unix);
        if !aborts {
            self.close_write(side, due);
        }
        // The peer of a Unix socket learns at once that its writes would fail.
        if aborts || self.is_unix {
            self.abort(side, libc::ECONNRESET, due);
        }
        self.consume(side, self.end(side).arrived);
        self.end_mut(side).is_closed = true;
        self.wake_all(side);
    }

    pub(super) fn is_closed(&self, side: Side) -> bool {
        self.end(side).is_closed
    }

    pub(super) fn can_send(&self, side: Side) -> bool {
        !self.end(side).has_output_ended && !self.end(side).is_reset
    }

    pub(super) fn has_ended(&self, side: Side, direction: Direction) -> bool {
        let end = self.end(side);
        match direction {
            Direction::Read => end.is_reset || end.has_input_ended,
            Direction::Write => end.is_reset || (end.has_input_ended && end.has_output_ended),
        }
    }

    pub(super) fn is_quiet(&self, side: Side) -> bool {
        self.end(side).arrived == 0 && !self.has_ended(side, Direction::Read)
    }

    pub(super) fn unacknowledged_bytes(&self, side: Side) -> usize {
        let peer = self.end(side.peer());
        if self.end(side).is_reset { 0 } else { peer.input.len() - peer.arrived }
    }

    fn room(&self, side: Side) -> usize {
        if self.is_unix {
            return UNIX_BUFFER_BYTES.saturating_sub(self.end(side.peer()).input.len());
        }
        self.end(side).options.max_unsent_bytes.saturating_sub(self.unacknowledged_bytes(side))
    }

    fn end(&self, side: Side) -> &End {
        &self.ends[side as usize]
    }

    fn end_mut(&mut self, side: Side) -> &mut End {
        &mut self.ends[side as usize]
    }
}

/// These methods are what faults do.
impl Connection {
    pub(super) fn hold_until(&mut self, time: u64) {
        self.held_until = time;
    }

    pub(super) fn held_until(&self) -> u64 {
        self.held_until
    }

    pub(super) fn fill_until(&mut self, side: Side, time: u64) {
        self.end_mut(side).full_until = time;
    }

    pub(super) fn is_full(&self, side: Side, now: u64) -> bool {
        now < self.end(side).full_until || self.room(side) == 0
    }

    /// Resets both ends, as a router between them may. Nothing that is sent from now on arrives.
    pub(super) fn sever(&mut self, due: u64) {
        for side in Side::BOTH {
            self.end_mut(side).queue_reset(due);
        }
    }

    /// True if an end has been reset, or is about to be.
    pub(super) fn is_broken(&self) -> bool {
        self.ends.iter().any(|end| end.is_reset || end.expects_reset())
    }
}

/// These methods are what happens as time passes.
impl Connection {
    /// Does all that is due, and returns when more will be.
    pub(super) fn advance(&mut self, now: u64) -> Option<u64> {
        let is_due = |time: Option<u64>| time.is_some_and(|time| time <= now);
        loop {
            if let Some(side) = Side::BOTH.into_iter().find(|&side| is_due(self.next_arrival(side))) {
                self.deliver(side, now);
            } else if let Some(side) = Side::BOTH.into_iter().find(|&side| is_due(self.stall_deadline(side))) {
                self.abort(side, libc::ETIMEDOUT, now);
            } else {
                break;
            }
        }
        for side in Side::BOTH {
            if self.end(side).is_waiting_for_room && !self.is_full(side, now) {
                self.end_mut(side).is_waiting_for_room = false;
                self.wake(side, Waiter::Writer);
            }
        }
        let times = |side| {
            let has_room = Some(self.end(side).full_until).filter(|&time| time > now);
            [self.next_arrival(side), self.stall_deadline(side), has_room]
        };
        Side::BOTH.into_iter().flat_map(times).flatten().min()
    }

    fn next_arrival(&self, side: Side) -> Option<u64> {
        let end = self.end(side);
        let packet = end.packets.front().filter(|_| !end.is_reset)?;
        let lacks_room = matches!(packet.payload, Payload::Data(_)) && end.arrived >= RECEIVE_BUFFER_BYTES;
        (!lacks_room).then_some(packet.due.max(self.held_until))
    }

    fn stall_deadline(&self, side: Side) -> Option<u64> {
        let timeout = self.end(side).options.stall_timeout.filter(|_| self.unacknowledged_bytes(side) > 0)?;
        Some(time_after(self.end(side.peer()).moved_at, timeout))
    }

    fn deliver(&mut self, side: Side, now: u64) {
        let end = self.end_mut(side);
        let Some(Packet { due, payload }) = end.packets.pop_front() else { return };
        match payload {
            Payload::Data(_) if end.is_closed => self.abort(side, libc::ECONNRESET, now),
            Payload::Data(count) => {
                let taken = count.min(RECEIVE_BUFFER_BYTES - end.arrived);
                if taken < count {
                    end.packets.push_front(Packet { due, payload: Payload::Data(count - taken) });
                }
                end.arrived += taken;
                end.moved_at = now;
                self.wake(side, Waiter::Reader);
            }
            Payload::Fin => {
                end.has_input_ended = true;
                self.wake_all(side);
            }
            Payload::Reset => {
                let error = if end.has_input_ended { libc::EPIPE } else { libc::ECONNRESET };
                self.fail(side, error);
            }
        }
    }

    /// Has one end give the connection up, and tell the other.
    fn abort(&mut self, side: Side, error: i32, due: u64) {
        self.fail(side, error);
        self.end_mut(side.peer()).queue_reset(due);
    }

    fn fail(&mut self, side: Side, error: i32) {
        let end = self.end_mut(side);
        if !end.is_reset {
            end.is_reset = true;
            end.error = Some(error);
            self.wake_all(side);
        }
    }

    fn wake(&mut self, side: Side, waiter: Waiter) {
        self.woken.extend(self.ends[side as usize].wakers[waiter as usize].take());
    }

    fn wake_all(&mut self, side: Side) {
        for waiter in [Waiter::Reader, Waiter::Writer, Waiter::Watcher] {
            self.wake(side, waiter);
        }
    }
}

impl End {
    fn expects_reset(&self) -> bool {
        self.packets.iter().any(|packet| packet.payload == Payload::Reset)
    }

    /// The reset follows the packets for which this end has room. The others had not left their sender, and never will.
    fn queue_reset(&mut self, due: u64) {
        if self.is_reset || self.expects_reset() {
            return;
        }
        let mut room = RECEIVE_BUFFER_BYTES - self.arrived;
        let fits = |packet: &&Packet| match packet.payload {
            Payload::Data(count) => room.checked_sub(count).inspect(|&left| room = left).is_some(),
            _ => true,
        };
        let kept = self.packets.iter().take_while(fits).count();
        self.packets.truncate(kept);
        self.packets.push_back(Packet { due, payload: Payload::Reset });
    }
}
