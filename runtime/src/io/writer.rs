//! Writing, the same for every stream, and copying from a reader.
//!
//! A script's `io.Writer` is a `Handle<Writer>`, which a native takes and returns as any other handle. To make one,
//! implement [`ByteSink`] and call [`Writer::new`]. The writer makes tasks take turns, repeats a partial write, refuses
//! writes after `close`, and names the sink in errors.

use std::any::Any;
use std::fmt::Display;
use std::future::poll_fn;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use super::fair_lock::FairLock;
use super::reader::{Buffer, Reader};
pub use super::unclosed::Backlog;
use super::{endpoint, errors};
use crate::failure::{Failure, Fallible};

/// The number of writes in a row after which a task lets others run: their delay against the cost of a pause.
const WRITES_BEFORE_YIELD: usize = 16;

/// Where a writer's bytes go. A sink displays as the path or address that an error names.
///
/// Any worker may call a sink. So apart from handles and values that are marked as shared, it holds only what is `Send`
/// and `Sync`. One task polls it at a time, and only the waker of the latest call need be woken. A call that has
/// returned `Pending` may never be repeated, since its task may be cancelled.
pub trait ByteSink: Display + Any {
    /// Takes at least one of the bytes, which are never none, and returns how many. A sink that is full takes none, and
    /// returns `Pending`.
    fn poll_write(&self, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>>;

    /// Takes all the bytes if that costs no more than copying them, and returns whether it did.
    fn try_buffer(&self, _bytes: &[u8]) -> bool {
        false
    }

    /// Says that a flush or a close begins, so that the sink forgets one that was cancelled.
    fn begin_flush(&self) {}

    /// Waits until the bytes that the sink has taken have been passed on.
    fn poll_flush(&self, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    /// Flushes the stream and ends it.
    fn poll_close(&self, context: &mut Context) -> Poll<io::Result<()>>;

    fn is_terminal(&self) -> bool {
        false
    }

    /// Returns the lock by which writes take turns, if the stream can be written to other than by one writer.
    fn shared_lock(&self) -> Option<&FairLock> {
        None
    }

    /// Returns the way to write to the sink with no task, if it has one.
    fn backlog(&self) -> Option<Arc<dyn Backlog>> {
        None
    }

    /// Whether a durable run holds the bytes back in its journal, so that a write need not wait for a checkpoint.
    fn is_journalled(&self) -> bool {
        false
    }

    /// Returns whether the sink is standard error, if it is one of the two standard streams.
    fn is_standard_error(&self) -> Option<bool> {
        None
    }

    /// Returns the number of writers that the bytes pass through after this sink.
    fn depth(&self) -> usize {
        0
    }
}

pub struct Writer {
    sink: Box<dyn ByteSink>,
    own_lock: FairLock,
    /// True once `close` has begun.
    refuses_writes: AtomicBool,
    /// True once `close` has returned.
    is_closed: AtomicBool,
}

impl Writer {
    pub fn new(sink: impl ByteSink) -> Writer {
        Writer {
            sink: Box::new(sink),
            own_lock: FairLock::default(),
            refuses_writes: false.into(),
            is_closed: false.into(),
        }
    }

    pub fn sink(&self) -> &dyn ByteSink {
        &*self.sink
    }

    pub(crate) fn sink_as<T: ByteSink>(&self) -> Option<&T> {
        (self.sink() as &dyn Any).downcast_ref()
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.refuses_writes.load(Relaxed)
    }

    fn writing(&self) -> &FairLock {
        self.sink.shared_lock().unwrap_or(&self.own_lock)
    }

    /// Writes without a future if the sink has room in a buffer, and returns whether it did.
    #[inline]
    pub fn try_write(&self, bytes: &[u8]) -> bool {
        self.writing().try_step(|| !self.refuses_writes.load(Relaxed) && self.sink.try_buffer(bytes))
    }

    pub async fn write(&self, mut bytes: &[u8]) -> Fallible<()> {
        let _guard = self.writing().lock().await;
        self.check_open().map_err(|error| self.failure(&error))?;
        let written = poll_fn(|context| {
            for _ in 0..WRITES_BEFORE_YIELD {
                if bytes.is_empty() {
                    return Poll::Ready(Ok(()));
                }
                bytes = &bytes[ready!(self.sink.poll_write(context, bytes))?..];
            }
            context.waker().wake_by_ref();
            Poll::Pending
        });
        written.await.map_err(|error| self.failure(&error))
    }

    pub async fn flush(&self) -> Fallible<()> {
        let _guard = self.writing().lock().await;
        self.check_open().map_err(|error| self.failure(&error))?;
        self.sink.begin_flush();
        poll_fn(|context| self.sink.poll_flush(context)).await.map_err(|error| self.failure(&error))
    }

    /// Waits for the writes that came before, and closes the sink. A second call does nothing.
    pub async fn close(&self) -> Fallible<()> {
        let _guard = self.writing().lock().await;
        self.sink.begin_flush();
        poll_fn(|context| self.poll_close(context)).await.map_err(|error| self.failure(&error))
    }

    fn poll_close(&self, context: &mut Context) -> Poll<io::Result<()>> {
        if self.is_closed.load(Relaxed) {
            return Poll::Ready(Ok(()));
        }
        self.refuses_writes.store(true, Relaxed);
        let closed = ready!(self.sink.poll_close(context));
        self.is_closed.store(true, Relaxed);
        Poll::Ready(closed)
    }

    /// Polls the sink on behalf of another sink. Tasks that are writing go first.
    pub(super) fn poll_sink<T>(
        &self,
        context: &mut Context,
        poll: impl FnOnce(&dyn ByteSink, &mut Context) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        self.check_open()?;
        self.writing().poll_while_free(context, |context| poll(self.sink(), context))
    }

    /// Closes the sink on behalf of another sink.
    pub(super) fn poll_close_when_free(&self, context: &mut Context) -> Poll<io::Result<()>> {
        self.writing().poll_while_free(context, |context| self.poll_close(context))
    }

    /// Writes all that the reader has left, flushes, and returns the number of bytes.
    ///
    /// A byte leaves the reader's buffer only in the step in which the sink takes it, so a cancel loses none.
    pub async fn copy_from(&self, reader: &Reader) -> Fallible<u64> {
        let has_more = |buffer: &mut Buffer| match buffer.unread() {
            [] => buffer.has_ended().then_some(false),
            _ => Some(true),
        };
        let mut total = 0;
        let mut writes = 0;
        // Other tasks may write while this one waits for the reader.
        while reader.scan(has_more).await? {
            total += self.write_buffered(reader).await? as u64;
            writes += 1;
            if writes % WRITES_BEFORE_YIELD == 0 {
                yield_now().await;
            }
        }
        self.flush().await?;
        Ok(total)
    }

    /// Moves some bytes from the reader's buffer to the sink, unless another task has taken them first.
    async fn write_buffered(&self, reader: &Reader) -> Fallible<usize> {
        let _guard = self.writing().lock().await;
        self.check_open().map_err(|error| self.failure(&error))?;
        poll_fn(|context| {
            let written = reader.with_buffer(|buffer| match buffer.unread() {
                [] => Poll::Ready(Ok(0)),
                unread => self.sink.poll_write(context, unread).map_ok(|count| buffer.consume(count).len()),
            });
            written.map_err(|error| self.failure(&error))
        })
        .await
    }

    fn check_open(&self) -> io::Result<()> {
        if self.refuses_writes.load(Relaxed) { Err(endpoint::closed()) } else { Ok(()) }
    }

    fn failure(&self, error: &io::Error) -> Failure {
        errors::cannot("write to", &self.sink, error)
    }
}

async fn yield_now() {
    let mut has_yielded = false;
    poll_fn(|context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await
}
