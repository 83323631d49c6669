//! The body of a response as hyper takes it: whole, or piece by piece from a script's writer.

use std::convert::Infallible;
use std::fmt::{self, Display};
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use hyper::body::{Body, Frame, SizeHint};
use parking_lot::Mutex;

use super::state::SharedState;
use crate::failure::{Failure, Fallible};
use crate::io::http::message::FullBody;
use crate::io::net::Address;
use crate::io::writer::ByteSink;
use crate::io::{endpoint, errors};

/// How far a writer may be ahead of the socket. More saves switches between tasks, and costs memory for each slow
/// client.
const MAX_BUFFERED_BYTES: usize = 256 << 10;

pub(super) enum ResponseBody {
    Full(FullBody),
    Streamed(Arc<BodyPipe>, SharedState),
}

/// A buffer between a script's writer and hyper, which takes whatever is there whenever the socket has room.
pub(super) struct BodyPipe(Mutex<PipeState>);

pub(super) struct BodySink {
    pub(super) pipe: Arc<BodyPipe>,
    pub(super) peer: Address,
}

#[derive(Default)]
struct PipeState {
    buffer: Vec<u8>,
    stated_length: Option<u64>,
    written: u64,
    /// The ending is `None` until the function that writes has ended.
    ending: Option<Ending>,
    /// True once hyper has taken the last byte of a whole body.
    is_taken: bool,
    /// True once hyper will take no more.
    is_disconnected: bool,
    writer: Option<Waker>,
    taker: Option<Waker>,
}

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Whole,
    Cut,
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        match self.get_mut() {
            ResponseBody::Full(body) => Pin::new(body).poll_frame(context),
            ResponseBody::Streamed(pipe, shared) => {
                let state = shared.lock();
                let (unsent, needs_probe) = (state.unsent, state.needs_probe);
                drop(state);
                // hyper asks again when it has flushed, and would otherwise buffer more for a client that is behind.
                let piece = if unsent { Poll::Pending } else { pipe.poll_take(context) };
                shared.probe_at_flush(needs_probe && piece.is_pending());
                piece.map(|piece| piece.map(|bytes| Ok(Frame::data(bytes))))
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        match self {
            ResponseBody::Full(body) => body.is_end_stream(),
            ResponseBody::Streamed(pipe, _) => pipe.is_taken(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            ResponseBody::Full(body) => body.size_hint(),
            ResponseBody::Streamed(pipe, _) => {
                pipe.0.lock().stated_length.map(SizeHint::with_exact).unwrap_or_default()
            }
        }
    }
}

impl BodyPipe {
    pub(super) fn new(stated_length: Option<u64>) -> BodyPipe {
        BodyPipe(Mutex::new(PipeState { stated_length, ..PipeState::default() }))
    }

    /// Changes the state, and then wakes both sides.
    fn change<T>(&self, change: impl FnOnce(&mut PipeState) -> T) -> T {
        let mut state = self.0.lock();
        let result = change(&mut state);
        let wakers = [state.writer.take(), state.taker.take()];
        drop(state);
        for waker in wakers.into_iter().flatten() {
            waker.wake();
        }
        result
    }

    fn poll_write(&self, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let mut state = self.0.lock();
        state.check_open()?;
        if let Some(length) = state.stated_length
            && bytes.len() as u64 > length - state.written
        {
            let text = format!("the body would pass its `content-length` of {length} bytes");
            return Poll::Ready(Err(errors::invalid_value(text)));
        }
        let count = bytes.len().min(MAX_BUFFERED_BYTES - state.buffer.len());
        if count == 0 {
            state.writer = Some(context.waker().clone());
            return Poll::Pending;
        }
        state.buffer.extend_from_slice(&bytes[..count]);
        state.written += count as u64;
        let taker = state.taker.take();
        drop(state);
        if let Some(taker) = taker {
            taker.wake();
        }
        Poll::Ready(Ok(count))
    }

    /// Is ready once hyper has taken all that was written.
    fn poll_flush(&self, context: &mut Context) -> Poll<io::Result<()>> {
        let mut state = self.0.lock();
        if state.is_taken {
            return Poll::Ready(Ok(()));
        }
        state.check_connected()?;
        if state.buffer.is_empty() {
            return Poll::Ready(Ok(()));
        }
        state.writer = Some(context.waker().clone());
        Poll::Pending
    }

    pub(super) fn is_taken(&self) -> bool {
        self.0.lock().is_taken
    }

    /// Ends the body, as a whole one unless that would break its stated length.
    pub(super) fn finish(&self) -> Fallible<()> {
        self.change(|state| match state.stated_length {
            Some(length) if state.written < length => {
                state.ending = Some(Ending::Cut);
                let message =
                    format!("the stream ended after {} of the {length} bytes of its `content-length`", state.written);
                Err(Failure::new("value", message))
            }
            _ => {
                state.ending = Some(Ending::Whole);
                Ok(())
            }
        })
    }

    /// Lets what has been written be sent, but never the end of the body, unless that has been finished.
    pub(super) fn abandon(&self) {
        self.change(|state| _ = state.ending.get_or_insert(Ending::Cut));
    }

    /// Makes writes fail, and returns whether hyper has taken the whole body.
    pub(super) fn disconnect(&self) -> bool {
        self.change(|state| {
            state.is_disconnected = true;
            state.buffer = Vec::new();
            state.is_taken
        })
    }

    /// Returns whether hyper needs no more polls for this body. Cutting a body drops what hyper has left `unsent`.
    pub(super) fn is_over(&self, unsent: bool) -> bool {
        let state = self.0.lock();
        state.is_taken || (state.ending == Some(Ending::Cut) && state.buffer.is_empty() && !unsent)
    }

    fn poll_take(&self, context: &mut Context) -> Poll<Option<Bytes>> {
        let mut state = self.0.lock();
        let piece = std::mem::take(&mut state.buffer);
        state.is_taken = state.ending == Some(Ending::Whole) || state.stated_length == Some(state.written);
        if piece.is_empty() && !state.is_taken {
            state.taker = Some(context.waker().clone());
            return Poll::Pending;
        }
        let writer = state.writer.take();
        drop(state);
        if let Some(writer) = writer {
            writer.wake();
        }
        Poll::Ready((!piece.is_empty()).then(|| piece.into()))
    }
}

/// The alternate form, which a list of tasks uses, also names the peer.
impl Display for BodySink {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("the body of the response")?;
        if formatter.alternate() { write!(formatter, " to {}", self.peer) } else { Ok(()) }
    }
}

impl ByteSink for BodySink {
    fn poll_write(&self, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.pipe.poll_write(context, bytes)
    }

    fn poll_flush(&self, context: &mut Context) -> Poll<io::Result<()>> {
        self.pipe.poll_flush(context)
    }

    /// The body does not end here, since a `defer` also closes the writer of a function that is failing. The buffer is
    /// sent without a flush.
    fn poll_close(&self, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl PipeState {
    fn check_open(&self) -> io::Result<()> {
        if self.ending.is_some() && (self.is_taken || !self.is_disconnected) {
            Err(endpoint::closed())
        } else {
            self.check_connected()
        }
    }

    fn check_connected(&self) -> io::Result<()> {
        if self.is_disconnected && !self.is_taken {
            Err(errors::with_code("reset", "the client has left"))
        } else {
            Ok(())
        }
    }
}
