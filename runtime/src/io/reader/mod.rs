//! Buffered reading of lines and runs of bytes, the same for every stream.
//!
//! Bytes leave the buffer only in the step that returns them, so a read that is cancelled loses nothing.
//!
//! A script's `io.Reader` is a `Handle<AnyReader>`, which a native takes and returns as any other handle.
//!
//! - To make one, implement [`ByteSource`] and call [`AnyReader::new`]. For a [`Reader`] that is a part of some other
//!   object, call [`AnyReader::part_of`].
//! - To read from one inside a future, clone the handle into the future. [`Reader::scan`] shows a parser the buffered
//!   bytes, of which it consumes what it wants. [`Reader::poll_chunk`] takes whatever has come, for code that is polled.

mod buffer;

use std::any::Any;
use std::fmt::Display;
use std::future::poll_fn;
use std::io;
use std::ops::Deref;
use std::task::{Context, Poll, ready};

use parking_lot::Mutex;

pub use self::buffer::{Buffer, ReadMode, SourceTraits};
pub(super) use self::buffer::{as_text, too_large};
use super::errors;
use super::fair_lock::FairLock;
use crate::failure::{Failure, Fallible};
use crate::value::{Text, reserve_within_limit};

/// The number of reads in a row after which a task lets others run: their delay against the cost of a pause.
const READS_BEFORE_YIELD: usize = 16;

/// Where a reader's bytes come from. A source displays as the path or address that an error names.
///
/// Any worker may call a source. So apart from handles and values that are marked as shared, it holds only what is
/// `Send` and `Sync`.
pub trait ByteSource: Display + 'static {
    fn traits(&self) -> SourceTraits {
        SourceTraits::default()
    }

    /// Appends some bytes and returns their number, which is zero at the end. Only the waker of the latest call need
    /// be woken.
    fn poll_fill(&self, context: &mut Context, bytes: &mut Vec<u8>) -> Poll<io::Result<usize>>;

    /// Returns the offset of the next byte that it would give, if a new source could start there.
    fn offset(&self) -> Option<u64> {
        None
    }

    /// Makes a source that has an offset, and has given nothing yet, start at another.
    fn start_at(&self, _offset: u64) {}

    /// Releases the source, and wakes a read that waits.
    fn close(&self);
}

/// Adds to a reader's buffer on behalf of a [`ByteSource`], without reserving far past the limit on a text.
pub(super) fn append(buffer: &mut Vec<u8>, bytes: &[u8]) {
    reserve_within_limit(buffer, bytes.len());
    buffer.extend_from_slice(bytes);
}

/// Does what [`append`] does, with no copy if the buffer is empty.
pub(super) fn append_owned(buffer: &mut Vec<u8>, bytes: Vec<u8>) {
    if buffer.is_empty() {
        *buffer = bytes;
    } else {
        append(buffer, &bytes);
    }
}

/// A buffer in front of a source. Tasks that read at once are served in order.
pub struct Reader<S: ?Sized = dyn ByteSource> {
    buffer: Mutex<Buffer>,
    reading: FairLock,
    source: S,
}

impl<S: ByteSource> Reader<S> {
    pub fn new(source: S) -> Reader<S> {
        Reader { buffer: Mutex::new(Buffer::new(source.traits())), reading: FairLock::default(), source }
    }
}

impl<S: ByteSource + ?Sized> Reader<S> {
    pub fn source(&self) -> &S {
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
        let read = poll_fn(|context| self.poll_until(context, |buffer| buffer.take(mode)));
        read.await.map_err(|error| self.failure(&error))
    }

    /// Calls `scan` with the buffer, and again each time that more has come, until it gives a result. It must give one
    /// once the stream has ended. What it does not consume stays for the next read.
    pub async fn scan<T>(&self, mut scan: impl FnMut(&mut Buffer) -> Option<T>) -> Fallible<T> {
        let _guard = self.reading.lock().await;
        let scanned = poll_fn(|context| self.poll_until(context, |buffer| buffer.scan(&mut scan)));
        scanned.await.map_err(|error| self.failure(&error))
    }

    /// Does what [`Reader::scan`] does if the buffer alone suffices, and is free. Most records then need no future.
    pub fn try_scan<T>(&self, scan: impl FnOnce(&mut Buffer) -> Option<T>) -> Poll<Fallible<T>> {
        let Some(mut buffer) = self.buffer.try_lock() else { return Poll::Pending };
        buffer.scan(scan).map_err(|error| self.failure(&error))
    }

    /// Takes the bytes that have come, which are none only at the end. Tasks that are reading go first.
    /// [`Reader::failure`] makes an error into a script's.
    pub fn poll_chunk(&self, context: &mut Context) -> Poll<io::Result<Vec<u8>>> {
        let take =
            |buffer: &mut Buffer| (buffer.has_ended() || !buffer.unread().is_empty()).then(|| buffer.consume_all());
        self.reading.poll_while_free(context, |context| self.poll_until(context, |buffer| buffer.scan(take)))
    }

    /// Lends the buffer as it is, without reading.
    pub(super) fn with_buffer<T>(&self, call: impl FnOnce(&mut Buffer) -> T) -> T {
        call(&mut self.buffer.lock())
    }

    /// Fills the buffer until `take` is content with it.
    fn poll_until<T>(
        &self,
        context: &mut Context,
        mut take: impl FnMut(&mut Buffer) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        let buffer = &mut *self.buffer.lock();
        for _ in 0..READS_BEFORE_YIELD {
            if let taken @ Poll::Ready(_) = take(buffer) {
                return taken;
            }
            ready!(buffer.fill(|bytes| self.source.poll_fill(context, bytes)))?;
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }

    /// Waits for the reads that came before, moves the source to this offset, and drops what has not been read.
    pub(super) async fn reposition(&self, offset: u64, seek: impl FnOnce(&S) -> io::Result<()>) -> io::Result<()> {
        let _guard = self.reading.lock().await;
        let mut buffer = self.buffer.lock();
        seek(&self.source)?;
        *buffer = Buffer::new(SourceTraits { may_have_mark: offset == 0, ..self.source.traits() });
        Ok(())
    }

    /// Returns the offset of the next byte that a read would give, if a resumed run could go on from there.
    pub fn position(&self) -> Option<u64> {
        let buffer = self.buffer.lock();
        Some(self.source.offset().filter(|_| !buffer.is_closed())? - buffer.unread().len() as u64)
    }

    /// Makes a reader that has a position, and has not been read since the resume, start at another.
    pub fn start_at(&self, position: u64) {
        if self.position().is_some() {
            self.source.start_at(position);
            let traits = self.source.traits();
            *self.buffer.lock() =
                Buffer::new(SourceTraits { may_have_mark: traits.may_have_mark && position == 0, ..traits });
        }
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.buffer.lock().is_closed()
    }

    /// Closes the source, and drops what has not been read.
    pub fn close(&self) {
        let unread = std::mem::replace(&mut *self.buffer.lock(), Buffer::closed());
        self.source.close();
        drop(unread);
    }

    pub fn failure(&self, error: &io::Error) -> Failure {
        errors::cannot("read from", &self.source, error)
    }
}

/// A reader of any source, together with whatever owns it.
pub struct AnyReader(Box<dyn AnyPart>);

trait AnyPart: Deref<Target = Reader> + Any {}

impl<T: 'static> AnyPart for Part<T> {}

struct Part<T> {
    owner: T,
    reader: fn(&T) -> &Reader,
}

impl AnyReader {
    pub fn new(source: impl ByteSource) -> AnyReader {
        AnyReader::part_of(Reader::new(source), |reader| reader)
    }

    /// Shares the buffer of a reader that `owner` holds, and keeps the owner alive.
    pub fn part_of<T: 'static>(owner: T, reader: fn(&T) -> &Reader) -> AnyReader {
        AnyReader(Box::new(Part { owner, reader }))
    }

    /// Returns the owner, if it is a `T`. That of a reader from [`AnyReader::new`] is the [`Reader`] itself.
    pub(crate) fn owner<T: 'static>(&self) -> Option<&T> {
        (&*self.0 as &dyn Any).downcast_ref::<Part<T>>().map(|part| &part.owner)
    }
}

impl Deref for AnyReader {
    type Target = Reader;

    #[inline]
    fn deref(&self) -> &Reader {
        &self.0
    }
}

impl<T> Deref for Part<T> {
    type Target = Reader;

    fn deref(&self) -> &Reader {
        (self.reader)(&self.owner)
    }
}
