//! The output of one run: a single queue for standard output and standard error, which keeps the two in order.
//!
//! Adding to the queue never waits for a reader. Writing from it may, so that is done under a lock of its own.
//! A *position* is the number of bytes that had been queued at some moment.

use std::collections::VecDeque;
use std::io::{ErrorKind, IsTerminal, Write};
use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::journal::Journal;
use super::streams::{Destination, Streams, write_fully};

/// Larger pieces save system calls; this size fills a pipe in one.
const PIECE_BYTES: usize = 64 << 10;

/// A write to a reader that has no room is split into parts of this size, so that its progress shows.
const PART_BYTES: usize = 16 << 10;

/// A reader that takes longer over one part has stalled. A longer time lets a slow reader get more of the last output
/// at a signal, and makes Ctrl-C seem to hang.
const STALL_TIMEOUT: Duration = Duration::from_millis(250);

/// With more than this unwritten, even a report waits for the reader, so that reports cannot fill the memory.
const MAX_REPORT_BACKLOG: u64 = 64 << 20;

/// Why standard output takes no more.
#[derive(Clone, Copy)]
pub(crate) enum OutputError {
    BrokenPipe,
    /// A write has failed for another reason, which has been reported on standard error.
    WriteFailed,
}

/// The state of the queue just after a text was added.
#[derive(Clone, Copy)]
pub(crate) struct Queued {
    pub(crate) position: u64,
    /// How many bytes have yet to be written.
    pub(crate) backlog: u64,
    /// Whether the text has made a piece complete, so that it is worth writing now.
    pub(crate) has_full_piece: bool,
}

pub(crate) struct Output {
    queue: Mutex<Queue>,
    progress: Condvar,
    /// The streams, which are locked before the queue.
    streams: Mutex<Streams>,
    unflushed: AtomicBool,
    /// Whether a report waits until it has been written, as it must in a run whose order is fixed.
    reports_wait: bool,
    /// What each stream says of itself, kept here because a stalled write holds the streams' lock.
    is_out_inherited: bool,
    is_error_inherited: bool,
    /// In a durable run, output waits here for the checkpoint that holds it.
    journal: Option<Arc<Journal>>,
}

#[derive(Default)]
struct Queue {
    pieces: VecDeque<(Destination, Vec<u8>)>,
    /// An empty buffer for the next piece.
    spare: Vec<u8>,
    queued: u64,
    written: u64,
    /// When the part that is being written was begun.
    writing_since: Option<Instant>,
    failure: Option<OutputError>,
    /// True once the run is over, though a thread that it left behind may still print.
    sealed: bool,
    /// True once nobody is to wait for a reader that has stalled.
    is_abandoned: bool,
}

impl Output {
    pub(crate) fn new(streams: Streams, reports_wait: bool, journal: Option<Arc<Journal>>) -> Output {
        Output {
            is_out_inherited: streams.out.is_inherited(),
            is_error_inherited: streams.error.is_inherited(),
            queue: Mutex::default(),
            progress: Condvar::new(),
            streams: Mutex::new(streams),
            unflushed: AtomicBool::new(false),
            reports_wait,
            journal,
        }
    }

    /// Queues a text and its ending, with nothing between them. A long text is taken over instead of being copied.
    pub(crate) fn add(&self, destination: Destination, text: &mut Vec<u8>, ending: &[u8]) -> Queued {
        let Some(journal) = &self.journal else { return self.enqueue(destination, text, ending) };
        journal.add_output(destination, [text, ending]);
        Queued { position: 0, backlog: 0, has_full_piece: false }
    }

    /// Writes what the journal has held back, however long the readers take.
    pub(crate) fn release(&self, destination: Destination, bytes: &[u8]) -> Result<(), OutputError> {
        self.write_up_to(self.enqueue(destination, &mut Vec::new(), bytes).position)
    }

    #[inline]
    fn enqueue(&self, destination: Destination, text: &mut Vec<u8>, ending: &[u8]) -> Queued {
        let mut queue = self.queue.lock();
        let pieces_before = queue.pieces.len();
        let is_long = text.len() > PIECE_BYTES;
        if !queue.sealed {
            queue.queued += (text.len() + ending.len()) as u64;
            if is_long {
                queue.pieces.push_back((destination, take(text)));
            }
            if let length @ 1.. = text.len() + ending.len() {
                let piece = queue.piece_with_room(destination, length);
                piece.extend_from_slice(text);
                piece.extend_from_slice(ending);
            }
            self.unflushed.store(!queue.pieces.is_empty(), Relaxed);
        }
        let has_full_piece = queue.pieces.len() > pieces_before.max(1) || is_long || ending.len() > PIECE_BYTES;
        Queued { position: queue.queued, backlog: queue.queued - queue.written, has_full_piece }
    }

    /// Adds a message of the runtime's own to standard error.
    pub(crate) fn report(&self, text: String) {
        match &self.journal {
            Some(journal) => journal.add_output(Destination::Error, [text.as_bytes(), b""]),
            None => self.report_at_once(text),
        }
    }

    /// Does the same without a wait for a checkpoint, for a message that tells of no change.
    pub(crate) fn report_at_once(&self, text: String) {
        let Queued { position, backlog, .. } = self.enqueue(Destination::Error, &mut text.into_bytes(), b"");
        // An error of standard output is found again by the next flush.
        _ = if self.reports_wait || backlog > MAX_REPORT_BACKLOG {
            self.write_up_to(position)
        } else {
            self.write_what_fits()
        };
    }

    pub(crate) fn journal(&self) -> Option<&Journal> {
        self.journal.as_deref()
    }

    pub(crate) fn is_inherited(&self) -> bool {
        self.is_out_inherited && self.is_error_inherited
    }

    pub(crate) fn is_terminal(&self, destination: Destination) -> bool {
        match destination {
            Destination::Out => self.is_out_inherited && std::io::stdout().is_terminal(),
            Destination::Error => self.is_error_inherited && std::io::stderr().is_terminal(),
        }
    }

    pub(crate) fn is_unflushed(&self) -> bool {
        self.unflushed.load(Relaxed)
    }

    pub(crate) fn queued(&self) -> u64 {
        self.queue.lock().queued
    }

    pub(crate) fn written(&self) -> u64 {
        self.queue.lock().written
    }

    /// Writes as much as the streams take without waiting for a reader.
    pub(crate) fn write_what_fits(&self) -> Result<(), OutputError> {
        if let Some(mut streams) = self.streams.try_lock() {
            let end = self.queued();
            while self.write_piece(&mut streams, end, false) {}
        }
        self.check()
    }

    /// Writes at least all that comes before a position, however long the readers take.
    pub(crate) fn write_up_to(&self, position: u64) -> Result<(), OutputError> {
        while self.written() < position && self.write_piece(&mut self.streams.lock(), position, true) {}
        self.check()
    }

    /// Writes one piece that starts before a position, however long its reader takes.
    pub(crate) fn write_next(&self, end: u64) -> Result<(), OutputError> {
        self.write_piece(&mut self.streams.lock(), end, true);
        self.check()
    }

    /// Waits for another thread to write up to a position, unless a reader has stalled.
    pub(crate) fn wait_unless_stalled(&self, position: u64) {
        let mut queue = self.queue.lock();
        while queue.written < position {
            let deadline = queue.writing_since.unwrap_or_else(Instant::now) + STALL_TIMEOUT;
            if self.progress.wait_until(&mut queue, deadline).timed_out() {
                return;
            }
        }
    }

    /// Waits for another thread to write up to a position, unless a reader has stalled and has been abandoned.
    pub(crate) fn wait_unless_abandoned(&self, position: u64) {
        let mut queue = self.queue.lock();
        while queue.written < position && !queue.is_abandoned {
            self.progress.wait(&mut queue);
        }
        drop(queue);
        self.wait_unless_stalled(position);
    }

    pub(crate) fn abandon_if_stalled(&self) {
        self.queue.lock().is_abandoned = true;
        self.progress.notify_all();
    }

    /// Drops the streams. No thread may be writing to them.
    pub(crate) fn close(&self) {
        let closed = Streams { out: Box::new(std::io::sink()), error: Box::new(std::io::sink()) };
        let streams = std::mem::replace(&mut *self.streams.lock(), closed);
        drop(streams);
    }

    /// Drops whatever is added later.
    pub(crate) fn refuse_more(&self) {
        self.queue.lock().sealed = true;
    }

    /// Writes all that has been queued, and drops whatever is added later.
    pub(crate) fn seal(&self) -> Result<(), OutputError> {
        self.refuse_more();
        self.write_up_to(self.queued())
    }

    /// Drops whatever is added later, as [`Output::refuse_more`] does. The calling thread may hold the queue's lock already,
    /// so this returns whether it got that lock in time.
    pub(crate) fn try_refuse_more(&self, timeout: Duration) -> bool {
        let Some(mut queue) = self.queue.try_lock_for(timeout) else { return false };
        queue.sealed = true;
        true
    }

    /// Writes all that has been queued. The calling thread may hold the streams' lock already, so this returns whether
    /// it got that lock in time.
    pub(crate) fn try_write_all(&self, timeout: Duration) -> bool {
        let Some(mut streams) = self.streams.try_lock_for(timeout) else { return false };
        while self.write_piece(&mut streams, u64::MAX, true) {}
        true
    }

    pub(crate) fn check(&self) -> Result<(), OutputError> {
        self.queue.lock().failure.map_or(Ok(()), Err)
    }

    /// Writes the first piece if it starts before `end`, and returns whether it did.
    fn write_piece(&self, streams: &mut Streams, end: u64, may_wait: bool) -> bool {
        let mut queue = self.queue.lock();
        let is_wanted = queue.written < end;
        let is_ready = |(destination, bytes): &mut (Destination, Vec<u8>)| {
            is_wanted && (may_wait || streams.of(*destination).has_room_for(bytes.len()))
        };
        let Some((destination, mut bytes)) = queue.pieces.pop_front_if(is_ready) else { return false };
        self.unflushed.store(!queue.pieces.is_empty(), Relaxed);
        queue.writing_since = Some(Instant::now());
        let mut failure = queue.failure;
        drop(queue);

        let is_quick = !may_wait || bytes.len() <= PART_BYTES || streams.of(destination).has_room_for(bytes.len());
        for part in bytes.chunks(if is_quick { bytes.len() } else { PART_BYTES }) {
            failure = send(streams, destination, part, failure);
            let mut queue = self.queue.lock();
            queue.failure = failure;
            queue.written += part.len() as u64;
            queue.writing_since = Some(Instant::now());
            self.progress.notify_all();
        }
        bytes.clear();
        bytes.shrink_to(PIECE_BYTES);
        let mut queue = self.queue.lock();
        queue.writing_since = None;
        queue.spare = bytes;
        true
    }
}

impl Queue {
    fn piece_with_room(&mut self, destination: Destination, bytes: usize) -> &mut Vec<u8> {
        let has_room = |last: &(Destination, Vec<u8>)| last.0 == destination && last.1.len() + bytes <= PIECE_BYTES;
        if !self.pieces.back().is_some_and(has_room) {
            self.pieces.push_back((destination, take(&mut self.spare)));
        }
        &mut self.pieces.back_mut().expect("a piece has just been added").1
    }
}

/// Writes the bytes, and returns the new state of standard output. An error of standard error is ignored, since there
/// is nowhere to report it.
fn send(
    streams: &mut Streams,
    destination: Destination,
    bytes: &[u8],
    failure: Option<OutputError>,
) -> Option<OutputError> {
    if destination == Destination::Error {
        _ = write_fully(&mut streams.error, bytes);
        return failure;
    }
    failure.or_else(|| match write_fully(&mut streams.out, bytes).err()? {
        error if error.kind() == ErrorKind::BrokenPipe => Some(OutputError::BrokenPipe),
        error => {
            _ = writeln!(streams.error, "error: cannot write to standard output: {error}");
            Some(OutputError::WriteFailed)
        }
    })
}
