//! The body of a client's request: bytes that are in memory, or a reader that is read as the connection takes it.

use std::future::poll_fn;
use std::io;
use std::task::{Context, Poll, ready};

use bytes::Bytes;

use crate::failure::{Failure, Fallible};
use crate::io::errors;
use crate::io::gunzip::MAX_DEPTH;
use crate::io::reader::AnyReader;
use crate::value::Handle;

/// The chunks in a row after which an upload lets other tasks run: their delay against the cost of a pause.
const CHUNKS_BEFORE_YIELD: usize = 16;

pub(super) enum RequestBody {
    Whole(Bytes),
    Streamed(StreamedBody),
}

/// A body that comes from a reader, and so can be sent only once.
pub(super) struct StreamedBody {
    reader: Handle<AnyReader>,
    /// The length that the request states. Without one, the body is sent in chunks.
    length: Option<u64>,
    bytes_read: u64,
    /// A chunk that has been read and not handed on.
    held: Bytes,
    has_ended: bool,
    chunks_in_a_row: usize,
}

impl RequestBody {
    pub(super) const EMPTY: RequestBody = RequestBody::Whole(Bytes::new());

    /// Returns the length, unless it is unknown until the end.
    pub(super) fn length(&self) -> Option<u64> {
        match self {
            RequestBody::Whole(bytes) => Some(bytes.len() as u64),
            RequestBody::Streamed(body) => body.length,
        }
    }

    /// Returns the number of readers that the bytes pass through.
    pub(super) fn depth(&self) -> usize {
        match self {
            RequestBody::Whole(_) => 0,
            RequestBody::Streamed(body) => body.reader.source().traits().depth + 1,
        }
    }

    pub(super) fn is_exhausted(&self) -> bool {
        match self {
            RequestBody::Whole(bytes) => bytes.is_empty(),
            RequestBody::Streamed(body) => body.has_ended && body.held.is_empty(),
        }
    }

    /// Returns the next chunk, which is empty only at the end.
    pub(super) fn poll_chunk(&mut self, context: &mut Context) -> Poll<io::Result<Bytes>> {
        match self {
            RequestBody::Whole(bytes) => Poll::Ready(Ok(std::mem::take(bytes))),
            RequestBody::Streamed(body) => body.poll_chunk(context),
        }
    }

    /// Waits for a reader's first bytes, and becomes an empty body if there are none.
    pub(super) async fn probe(&mut self) -> io::Result<()> {
        if let RequestBody::Streamed(body) = self {
            poll_fn(|context| body.poll_fill(context)).await?;
            if body.held.is_empty() {
                *self = RequestBody::EMPTY;
            }
        }
        Ok(())
    }
}

impl StreamedBody {
    pub(super) fn new(reader: Handle<AnyReader>, length: Option<u64>) -> Fallible<StreamedBody> {
        // A read of one response may poll the upload of another, and so on, which is a recursion.
        if reader.source().traits().depth >= MAX_DEPTH {
            return Err(Failure::new("value", format!("the body passes through more than {MAX_DEPTH} readers")));
        }
        Ok(StreamedBody { reader, length, bytes_read: 0, held: Bytes::new(), has_ended: false, chunks_in_a_row: 0 })
    }

    fn poll_chunk(&mut self, context: &mut Context) -> Poll<io::Result<Bytes>> {
        let chunks_in_a_row = std::mem::take(&mut self.chunks_in_a_row);
        if chunks_in_a_row == CHUNKS_BEFORE_YIELD {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        ready!(self.poll_fill(context))?;
        self.chunks_in_a_row = chunks_in_a_row + 1;
        Poll::Ready(Ok(std::mem::take(&mut self.held)))
    }

    /// Reads until a chunk may be handed on. The last bytes of a stated length wait for the reader's end, so that the
    /// server never gets the start of a longer body as a whole request.
    fn poll_fill(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        while !self.has_ended && (self.held.is_empty() || self.length == Some(self.bytes_read)) {
            let chunk = ready!(self.reader.poll_chunk(context));
            let chunk = chunk.map_err(|error| errors::nested("read from", self.reader.source(), &error))?;
            self.bytes_read += chunk.len() as u64;
            self.has_ended = chunk.is_empty();
            self.check_length()?;
            if !self.has_ended {
                self.held = chunk.into();
            }
        }
        Poll::Ready(Ok(()))
    }

    fn check_length(&self) -> io::Result<()> {
        match self.length {
            Some(length) if self.bytes_read > length => {
                Err(errors::invalid_value(format!("the body is longer than its `content-length` of {length}")))
            }
            Some(length) if self.has_ended && self.bytes_read < length => Err(errors::invalid_value(format!(
                "the body ended after {} bytes, and its `content-length` is {length}",
                self.bytes_read
            ))),
            _ => Ok(()),
        }
    }
}
