//! The body of a request: collected whole, or as a source of bytes for a handler that reads it while it arrives.

use std::error::Error;
use std::fmt::{self, Display};
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use http::header::EXPECT;
use http::request::Parts;
use http::{StatusCode, Version};
use hyper::body::{Body, Incoming};
use parking_lot::Mutex;

use crate::io::errors;
use crate::io::net::Address;
use crate::io::reader::{self, ByteSource};

/// The largest stated rest of an unread body that is received and dropped. More keeps more connections open, and spends
/// longer on bytes that nobody wants.
const MAX_DISCARDED_BYTES: u64 = 16 << 20;

/// A body that is streamed. hyper holds one piece for the reader, and reads the socket only when that has been taken.
pub(super) struct RequestBody(Mutex<BodyState>);

pub(super) struct BodySource {
    pub(super) body: Arc<RequestBody>,
    pub(super) peer: Address,
}

struct BodyState {
    progress: Progress,
    /// True while the client waits for `100 Continue`, which hyper sends once the body has been polled.
    awaits_continue: bool,
    reader: Option<Waker>,
}

enum Progress {
    Arriving(Incoming),
    Complete,
    Malformed,
    CutShort,
    /// The response was complete before the body had been read.
    Abandoned,
}

/// Adds a body to `bytes`, or returns the status that refuses it. A body that is declared too large is refused before
/// any of it is asked for.
pub(super) fn poll_whole(
    body: &mut Incoming,
    context: &mut Context,
    bytes: &mut Vec<u8>,
    max: usize,
) -> Poll<Result<(), StatusCode>> {
    loop {
        if body.size_hint().lower().saturating_add(bytes.len() as u64) > max as u64 {
            return Poll::Ready(Err(StatusCode::PAYLOAD_TOO_LARGE));
        }
        let Some(frame) = ready!(Pin::new(&mut *body).poll_frame(context)) else { return Poll::Ready(Ok(())) };
        bytes.extend_from_slice(frame.map_err(|_| StatusCode::BAD_REQUEST)?.data_ref().map_or(&[], |data| data));
    }
}

impl RequestBody {
    pub(super) fn new(head: &Parts, body: Incoming) -> RequestBody {
        // hyper goes by the last line of the header.
        let expectation = head.headers.get_all(EXPECT).iter().next_back();
        let expects = expectation.is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(b"100-continue"));
        let awaits_continue = expects && head.version > Version::HTTP_10;
        RequestBody(Mutex::new(BodyState { progress: Progress::Arriving(body), awaits_continue, reader: None }))
    }

    /// Appends the next piece and returns its size, which is zero at the end.
    fn poll_fill(&self, context: &mut Context, bytes: &mut Vec<u8>) -> Poll<io::Result<usize>> {
        let state = &mut *self.0.lock();
        state.awaits_continue = false;
        state.reader = Some(context.waker().clone());
        loop {
            let body = match &mut state.progress {
                Progress::Arriving(body) => body,
                Progress::Complete => return Poll::Ready(Ok(0)),
                Progress::Malformed => Err(errors::with_code("protocol", "a chunk is malformed"))?,
                Progress::CutShort => Err(errors::with_code("reset", "the client left or stalled before its end"))?,
                Progress::Abandoned => Err(errors::closed("the request has been answered"))?,
            };
            match ready!(Pin::new(body).poll_frame(context)) {
                Some(Ok(frame)) => {
                    if let Some(piece) = frame.data_ref().filter(|piece| !piece.is_empty()) {
                        reader::append(bytes, piece);
                        return Poll::Ready(Ok(piece.len()));
                    }
                }
                Some(Err(error)) if is_malformed(&error) => state.progress = Progress::Malformed,
                Some(Err(_)) => state.progress = Progress::CutShort,
                None => state.progress = Progress::Complete,
            }
        }
    }

    /// Wakes a reader that is waiting, so that it can notice that it has been closed.
    fn wake_reader(&self) {
        let reader = self.0.lock().reader.take();
        if let Some(reader) = reader {
            reader.wake();
        }
    }

    /// Has `100 Continue` sent if the client waits for it.
    pub(super) fn ask(&self) {
        let state = &mut *self.0.lock();
        if let Progress::Arriving(body) = &mut state.progress
            && std::mem::take(&mut state.awaits_continue)
        {
            // hyper reads none of such a body before its first poll, so this one takes nothing.
            _ = Pin::new(body).poll_frame(&mut Context::from_waker(Waker::noop()));
        }
    }

    /// Returns whether a read has failed by the fault of the client.
    pub(super) fn has_failed(&self) -> bool {
        matches!(self.0.lock().progress, Progress::Malformed | Progress::CutShort)
    }

    /// Returns whether the connection should stay open if nothing more is read.
    pub(super) fn is_worth_discarding(&self) -> bool {
        let state = self.0.lock();
        match &state.progress {
            Progress::Arriving(body) => !state.awaits_continue && body.size_hint().lower() <= MAX_DISCARDED_BYTES,
            Progress::Complete | Progress::Abandoned => true,
            Progress::Malformed | Progress::CutShort => false,
        }
    }

    /// Takes what has yet to be read, so that a reader gets an error in its place.
    pub(super) fn take_rest(&self) -> Option<Incoming> {
        let mut state = self.0.lock();
        let after = match &state.progress {
            Progress::Arriving(body) if body.is_end_stream() => Progress::Complete,
            Progress::Arriving(_) => Progress::Abandoned,
            _ => return None,
        };
        let before = std::mem::replace(&mut state.progress, after);
        drop(state);
        self.wake_reader();
        if let Progress::Arriving(body) = before { Some(body) } else { None }
    }
}

/// The alternate form, which a list of tasks uses, also names the peer.
impl Display for BodySource {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("the body of the request")?;
        if formatter.alternate() { write!(formatter, " from {}", self.peer) } else { Ok(()) }
    }
}

impl ByteSource for BodySource {
    fn poll_fill(&self, context: &mut Context, bytes: &mut Vec<u8>) -> Poll<io::Result<usize>> {
        self.body.poll_fill(context, bytes)
    }

    /// The rest of the body stays, since the response decides what becomes of it.
    fn close(&self) {
        self.body.wake_reader();
    }
}

fn is_malformed(error: &hyper::Error) -> bool {
    let cause = error.source().and_then(|source| source.downcast_ref::<io::Error>());
    cause.is_some_and(|cause| matches!(cause.kind(), ErrorKind::InvalidInput | ErrorKind::InvalidData))
}
