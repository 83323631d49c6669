//! The bytes that a reader has received and not yet given out, and how each kind of read takes its share of them.

use std::io;
use std::mem::take;
use std::task::Poll;

use crate::io::{endpoint, errors};
use crate::value::{MAX_BYTES, Text};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A buffer up to this size is kept between reads. More saves allocations, and costs memory for each idle reader.
const RETAINED_BYTES: usize = 16 << 10;

/// A larger buffer shrinks once its capacity is this many times its unread bytes. Less would copy more of a stream.
const SHRINK_RATIO: usize = 16;

/// What a reader must know of its source. The default suits a socket or a pipe.
#[derive(Clone, Copy)]
pub struct SourceTraits {
    /// True if a byte order mark at the start is to be dropped from text.
    pub may_have_mark: bool,
    /// True if more bytes may follow the end, as in a file that is being written.
    pub may_grow: bool,
    pub is_terminal: bool,
    /// The most bytes that one read gives.
    pub limit: usize,
    /// The number of readers that the bytes pass through before they reach the source.
    pub depth: usize,
}

impl Default for SourceTraits {
    fn default() -> SourceTraits {
        SourceTraits { may_have_mark: false, may_grow: false, is_terminal: false, limit: MAX_BYTES, depth: 0 }
    }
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

/// A reader's buffer, as [`Reader::scan`](super::Reader::scan) shows it.
#[derive(Default)]
pub struct Buffer {
    bytes: Vec<u8>,
    /// The most bytes that one read gives.
    limit: usize,
    /// The number of bytes that have been consumed.
    start: usize,
    /// The number of unread bytes that are known not to end a line, which keeps a long line linear.
    searched: usize,
    /// True until the first bytes of a file have been consumed, since they may be a byte order mark.
    may_have_mark: bool,
    /// True while the rest of a line that was too long has yet to be dropped.
    skipping: bool,
    ended: bool,
    /// True if the end holds only for the read that has found it.
    may_grow: bool,
    closed: bool,
}

/// The result of a read, which is `None` if there are no more lines; or pending, if more bytes must come first.
pub(super) type ReadOutcome = Poll<io::Result<Option<Text>>>;

impl Buffer {
    pub(super) fn new(traits: SourceTraits) -> Buffer {
        Buffer {
            limit: traits.limit,
            may_have_mark: traits.may_have_mark,
            may_grow: traits.may_grow,
            ..Buffer::default()
        }
    }

    pub(super) fn closed() -> Buffer {
        Buffer { closed: true, ..Buffer::default() }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.closed
    }

    pub fn unread(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    /// Returns whether the unread bytes are the last of the stream.
    pub fn has_ended(&self) -> bool {
        self.ended
    }

    /// Takes this many of the unread bytes out of the stream.
    pub fn consume(&mut self, count: usize) -> &[u8] {
        self.start += count;
        self.searched = 0;
        self.may_have_mark = false;
        &self.bytes[self.start - count..self.start]
    }

    /// Consumes all the unread bytes, without copying them.
    pub fn consume_all(&mut self) -> Vec<u8> {
        self.consume(0);
        self.bytes.drain(..take(&mut self.start));
        take(&mut self.bytes)
    }

    /// Has a source append to the unread bytes. A reader that has to wait holds no empty buffer meanwhile.
    pub(super) fn fill(&mut self, fill: impl FnOnce(&mut Vec<u8>) -> Poll<io::Result<usize>>) -> Poll<io::Result<()>> {
        self.bytes.drain(..take(&mut self.start));
        let filled = fill(&mut self.bytes);
        if filled.is_pending() && self.bytes.is_empty() {
            self.bytes = Vec::new();
        }
        filled.map_ok(|count| self.ended = count == 0)
    }

    #[inline]
    pub(super) fn take(&mut self, mode: ReadMode) -> ReadOutcome {
        let taken = self.copy_out(mode);
        self.tidy();
        taken
    }

    pub(super) fn scan<T>(&mut self, scan: impl FnOnce(&mut Buffer) -> Option<T>) -> Poll<io::Result<T>> {
        self.prepare()?;
        let scanned = match scan(self) {
            Some(result) => Poll::Ready(Ok(result)),
            None if self.ended => Poll::Ready(Err(errors::closed("it ended too soon"))),
            None if self.unread().len() > self.limit => Poll::Ready(Err(over_limit(self.limit))),
            None => Poll::Pending,
        };
        self.tidy();
        scanned
    }

    #[inline]
    fn prepare(&mut self) -> io::Result<()> {
        if self.closed {
            return Err(endpoint::closed());
        }
        if self.skipping {
            let end = self.line_end();
            self.consume(end.unwrap_or(self.unread().len()));
            self.skipping = end.is_none();
        }
        Ok(())
    }

    #[inline]
    fn tidy(&mut self) {
        self.ended &= !self.may_grow;
        if self.bytes.capacity() > RETAINED_BYTES.max(SHRINK_RATIO * (self.bytes.len() - self.start)) {
            self.shrink();
        }
    }

    #[cold]
    fn shrink(&mut self) {
        self.bytes = self.unread().to_vec();
        self.start = 0;
    }

    #[inline]
    fn copy_out(&mut self, mode: ReadMode) -> ReadOutcome {
        self.prepare()?;
        if self.may_have_mark && matches!(mode, ReadMode::Line | ReadMode::LineBytes(_) | ReadMode::Rest) {
            if self.unread().starts_with(BYTE_ORDER_MARK) {
                self.consume(BYTE_ORDER_MARK.len());
            } else if could_start_mark(self.unread()) && !self.ended {
                return Poll::Pending;
            }
        }
        let available = self.unread().len();
        let bytes = match mode {
            ReadMode::Line | ReadMode::LineBytes(_) if available == 0 && self.ended => return Poll::Ready(Ok(None)),
            ReadMode::Line => utf8(std::task::ready!(self.line(self.limit))?)?,
            ReadMode::LineBytes(max) => std::task::ready!(self.line(max.min(self.limit)))?,
            ReadMode::UpTo(max) if available > 0 || max == 0 || self.ended => self.consume(max.min(available)),
            ReadMode::Exactly(count) if count > self.limit => Err(over_limit(self.limit))?,
            ReadMode::Exactly(count) if count <= available => self.consume(count),
            ReadMode::Exactly(count) if self.ended => {
                Err(errors::closed(format!("it ended after {available} of {count} bytes")))?
            }
            ReadMode::Rest | ReadMode::RestBytes if available > self.limit => Err(over_limit(self.limit))?,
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
pub(in crate::io) fn as_text(bytes: &[u8]) -> io::Result<&[u8]> {
    utf8(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes))
}

/// The C library's comparison is slow for a buffer that has yet to be allocated, since its address is not mapped.
fn could_start_mark(bytes: &[u8]) -> bool {
    bytes.is_empty() || BYTE_ORDER_MARK.starts_with(bytes)
}

pub(in crate::io) fn too_large() -> io::Error {
    over_limit(MAX_BYTES)
}

fn over_limit(limit: usize) -> io::Error {
    let limit = if limit < 1 << 30 { format!("{} MiB", limit >> 20) } else { format!("{} GiB", limit >> 30) };
    errors::invalid_value(format!("the read would pass the limit of {limit}"))
}
