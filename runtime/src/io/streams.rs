//! The two streams that a run writes to.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use crate::sys::{self, FileKind};

/// How soon a standard stream that was left in non-blocking mode is tried again: throughput against idle wake-ups.
const RETRY_INTERVAL: Duration = Duration::from_millis(1);

/// A destination for a run's standard output or standard error.
pub trait Stream: Write + Send {
    /// Returns whether a write of this many bytes is sure not to wait for a reader.
    fn has_room_for(&self, bytes: usize) -> bool;

    /// Returns whether this is the process's own stream of its kind.
    fn is_inherited(&self) -> bool {
        false
    }
}

/// Where a run's output goes. The default is the process's own streams.
pub struct Streams {
    pub out: Box<dyn Stream>,
    pub error: Box<dyn Stream>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Destination {
    Out,
    Error,
}

impl Streams {
    pub(super) fn of(&self, destination: Destination) -> &dyn Stream {
        if destination == Destination::Out { &*self.out } else { &*self.error }
    }
}

impl Default for Streams {
    fn default() -> Streams {
        Streams { out: Box::new(io::stdout()), error: Box::new(io::stderr()) }
    }
}

impl Stream for io::Sink {
    fn has_room_for(&self, _: usize) -> bool {
        true
    }
}

impl Stream for io::Stdout {
    fn is_inherited(&self) -> bool {
        true
    }

    fn has_room_for(&self, bytes: usize) -> bool {
        has_room_for(self.as_fd(), bytes)
    }
}

impl Stream for io::Stderr {
    fn is_inherited(&self) -> bool {
        true
    }

    fn has_room_for(&self, bytes: usize) -> bool {
        has_room_for(self.as_fd(), bytes)
    }
}

/// A pipe that polls as writable has room for `PIPE_BUF` bytes, and promises no more.
fn has_room_for(stream: BorrowedFd<'_>, bytes: usize) -> bool {
    if bytes > libc::PIPE_BUF {
        return !has_reader(stream);
    }
    sys::is_writable(stream)
}

/// Returns whether a write to the stream may have to wait for someone to read.
fn has_reader(stream: BorrowedFd<'_>) -> bool {
    match sys::file_kind(stream) {
        FileKind::Regular => false,
        FileKind::CharacterDevice => stream.is_terminal(),
        FileKind::Other => true,
    }
}

pub(super) fn write_fully(stream: &mut dyn Write, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match retry_until_ready(|| stream.write(bytes))? {
            0 => return Err(ErrorKind::WriteZero.into()),
            written => bytes = &bytes[written..],
        }
    }
    retry_until_ready(|| stream.flush())
}

/// Repeats a blocking call that was interrupted, or that found its descriptor in non-blocking mode.
pub(super) fn retry_until_ready<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => std::thread::sleep(RETRY_INTERVAL),
            result => return result,
        }
    }
}
