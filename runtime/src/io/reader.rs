//! Buffered reading of lines and runs of bytes, the same for sockets, files and pipes.
//!
//! Bytes leave the buffer only in the step that returns them, so a read that is cancelled loses nothing.

use std::fmt::Display;
use std::future::poll_fn;
use std::io;
use std::task::{Context, Poll};

use parking_lot::Mutex;

use super::fair_lock::FairLock;
use super::{endpoint, errors};
use crate::failure::{Failure, Fallible};
use crate::value::{MAX_BYTES, Text, reserve_within_limit};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The number of reads in a row after which a task lets others run: their delay against the cost of a pause.
const READS_BEFORE_YIELD: usize = 16;

/// A buffer up to this size is kept between reads. More saves allocations, and costs memory for each idle reader.
const RETAINED_BYTES: usize = 16 << 10;

/// A larger buffer shrinks once its capacity is this many times its unread bytes. Less would copy more of a stream.
const SHRINK_RATIO: usize = 16;

/// Where a reader's bytes come from. A source displays as the path or address that an error names.
pub trait ByteSource: Display + Send + Sync + 'static {
    /// True for a file, which may start with a byte order mark.
    const IS_FILE: bool = false;

    /// Appends some bytes and returns their number, which is zero at the end.
    fn poll_fill(&self, context: &mut Context, bytes: &mut Vec<u8>) -> Poll<io::Result<usize>>;

    fn close(&self);
}

/// Adds to a reader's buffer on behalf of a [`ByteSource`], without reserving far past the limit on a text.
pub(super) fn append(buffer: &mut Vec<u8>, bytes: &[u8]) {
    reserve_within_limit(buffer, bytes.len());
    buffer.extend_from_slice(bytes);
}

/// What one read asks for.
#[derive(Clone, Copy)]
pub enum ReadMode {
    /// Up to this many of the bytes that have arrived. The result is empty only at the end.
    UpTo(usize),
    Exactly(usize),
    /// A line of at most this many bytes, without its ending.
    LineBytes(usize),
    /// A line as a string.
    Line,
    /// The rest as a string.
    Rest,
    RestBytes,
}

/// A buffer in front of a source. Tasks that read at once are served in order.
pub struct Reader<S> {
    source: S,
    buffer: Mutex<Buffer>,
    reading: FairLock,
}

#[derive(Default)]
struct Buffer {
    bytes: Vec<u8>,
    /// The number of bytes that have been consumed.
    start: usize,
    /// The number of unread bytes that are known not to end a line, which keeps a long line linear.
    searched: usize,
    /// True until the first bytes of a file have been consumed, since they may be a byte order mark.
    may_have_mark: bool,
    /// True while the rest of a line that was too long has yet to be dropped.
    skipping: bool,
    ended: bool,
    closed: bool,
}

/// The result of a read, which is `None` if there are no more lines; or pending, if more bytes must come first.
type ReadOutcome = Poll<io::Result<Option<Text>>>;

impl<S: ByteSource> Reader<S> {
    pub(super) fn new(source: S) -> Reader<S> {
        let buffer = Mutex::new(Buffer { may_have_mark: S::IS_FILE, ..Buffer::default() });
        Reader { source, buffer, reading: FairLock::default() }
    }

    pub(super) fn source(&self) -> &S {
        &self.source
    }

    /// Reads from the buffer alone. If another task is using the buffer, this returns `Pending`, so that the caller
    /// waits in [`Reader::read`] and frees its worker.
    #[inline]
    pub fn try_read(&self, mode: ReadMode) -> Poll<Fallible<Option<Text>>> {
        let Some(mut buffer) = self.buffer.try_lock() else { return Poll::Pending };
        buffer.take(mode).map_err(|error| self.failure(&error))
    }

    pub async fn read(&self, mode: ReadMode) -> Fallible<Option<Text>> {
        let _guard = self.reading.lock().await;
        poll_fn(|context| self.poll_read(context, mode)).await.map_err(|error| self.failure(&error))
    }

    fn poll_read(&self, context: &mut Context, mode: ReadMode) -> ReadOutcome {
        let buffer = &mut *self.buffer.lock();
        for _ in 0..READS_BEFORE_YIELD {
            if let taken @ Poll::Ready(_) = buffer.take(mode) {
                return taken;
            }
            buffer.bytes.drain(..std::mem::take(&mut buffer.start));
            let Poll::Ready(count) = self.source.poll_fill(context, &mut buffer.bytes)? else {
                if buffer.bytes.is_empty() {
                    buffer.bytes = Vec::new();
                }
                return Poll::Pending;
            };
            buffer.ended = count == 0;
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }

    /// Closes the source, and drops what has not been read.
    pub fn close(&self) {
        let unread = std::mem::replace(&mut *self.buffer.lock(), Buffer { closed: true, ..Buffer::default() });
        self.source.close();
        drop(unread);
    }

    fn failure(&self, error: &io::Error) -> Failure {
        errors::cannot("read from", &self.source, error)
    }
}

impl Buffer {
    fn unread(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    fn consume(&mut self, count: usize) -> &[u8] {
        self.start += count;
        self.searched = 0;
        self.may_have_mark = false;
        &self.bytes[self.start - count..self.start]
    }

    #[inline]
    fn take(&mut self, mode: ReadMode) -> ReadOutcome {
        let taken = self.copy_out(mode);
        if self.bytes.capacity() > RETAINED_BYTES.max(SHRINK_RATIO * (self.bytes.len() - self.start)) {
            self.shrink();
        }
        taken
    }

    #[cold]
    fn shrink(&mut self) {
        self.bytes = self.unread().to_vec();
        self.start = 0;
    }

    #[inline]
    fn copy_out(&mut self, mode: ReadMode) -> ReadOutcome {
        if self.closed {
            return Poll::Ready(Err(endpoint::closed()));
        }
        if self.skipping {
            let end = self.line_end();
            self.consume(end.unwrap_or(self.unread().len()));
            self.skipping = end.is_none();
        }
        if self.may_have_mark && matches!(mode, ReadMode::Line | ReadMode::LineBytes(_) | ReadMode::Rest) {
            if self.unread().starts_with(BYTE_ORDER_MARK) {
                self.consume(BYTE_ORDER_MARK.len());
            } else if BYTE_ORDER_MARK.starts_with(self.unread()) && !self.ended {
                return Poll::Pending;
            }
        }
        let available = self.unread().len();
        let bytes = match mode {
            ReadMode::Line | ReadMode::LineBytes(_) if available == 0 && self.ended => return Poll::Ready(Ok(None)),
            ReadMode::Line => utf8(std::task::ready!(self.line(MAX_BYTES))?)?,
            ReadMode::LineBytes(max) => std::task::ready!(self.line(max.min(MAX_BYTES)))?,
            ReadMode::UpTo(max) if available > 0 || max == 0 || self.ended => self.consume(max.min(available)),
            ReadMode::Exactly(count) if count > MAX_BYTES => Err(too_large())?,
            ReadMode::Exactly(count) if count <= available => self.consume(count),
            ReadMode::Exactly(count) if self.ended => {
                Err(errors::closed(format!("it ended after {available} of {count} bytes")))?
            }
            ReadMode::Rest | ReadMode::RestBytes if available > MAX_BYTES => Err(too_large())?,
            ReadMode::Rest if self.ended => utf8(self.consume(available))?,
            ReadMode::RestBytes if self.ended => self.consume(available),
            _ => return Poll::Pending,
        };
        Poll::Ready(Text::new(bytes).map(Some).map_err(|_| too_large()))
    }

    /// Returns the length of the first line with its ending, if the ending has arrived.
    #[inline]
    fn line_end(&mut self) -> Option<usize> {
        let found = memchr::memchr(b'\n', &self.unread()[self.searched..]).map(|at| self.searched + at);
        self.searched = found.unwrap_or(self.unread().len());
        found.map(|at| at + 1)
    }

    /// Consumes one line. A line that is too long is refused without waiting for its end.
    #[inline]
    fn line(&mut self, max: usize) -> Poll<io::Result<&[u8]>> {
        let end = self.line_end();
        let with_ending = end.unwrap_or(self.unread().len());
        let mut line = &self.unread()[..with_ending - usize::from(end.is_some())];
        if end.is_some() || !self.ended {
            line = line.strip_suffix(b"\r").unwrap_or(line);
        }
        let length = line.len();
        if length > max {
            self.skipping = true;
            Poll::Ready(Err(errors::invalid_value(format!("a line is longer than the limit of {max} bytes"))))
        } else if end.is_some() || self.ended {
            Poll::Ready(Ok(&self.consume(with_ending)[..length]))
        } else {
            Poll::Pending
        }
    }
}

#[inline]
fn utf8(bytes: &[u8]) -> io::Result<&[u8]> {
    // The test for ASCII is several times faster on a short line.
    if !bytes.is_ascii() {
        let not_utf8 = |offset| errors::invalid_value(format!("the text is not UTF-8, from offset {offset}"));
        std::str::from_utf8(bytes).map_err(|error| not_utf8(error.valid_up_to()))?;
    }
    Ok(bytes)
}

/// Checks that the whole of a file is UTF-8, and returns it without a byte order mark.
pub(super) fn as_text(bytes: &[u8]) -> io::Result<&[u8]> {
    utf8(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes))
}

pub(super) fn too_large() -> io::Error {
    errors::invalid_value("the read would pass the limit of 1 GiB")
}
