//! What hyper is given: a service that only passes messages through a shared state, and a transport that records there
//! whether the client keeps up.

use std::convert::Infallible;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Waker, ready};

use bytes::Bytes;
use http::{Request, Response};
use hyper::body::Incoming;
use hyper::rt::ReadBufCursor;
use hyper::server::conn::http1;
use hyper::service::Service;
use parking_lot::{Mutex, MutexGuard};

use super::response_body::ResponseBody;
use crate::io::clock::Clock;
use crate::io::http::message::{MAX_HEAD_BYTES, MAX_HEADERS};
use crate::io::http::stream::Stream;
use crate::io::http::transport::{HyperIo, Transport};
use crate::io::net::Connection;
use crate::value::Handle;

/// A client that has closed its socket and one that has only ended its output look alike until they are sent a byte,
/// which the first answers with a reset. Between two chunks this byte is harmless, as a leading zero of the next size.
const PROBE: &[u8] = b"0";

pub(super) type Protocol = http1::Connection<HyperIo<ServerTransport>, SharedState>;

pub(super) type ServerStream = Stream<Handle<Connection>>;

/// What passes between hyper, the task that polls it, and the task that watches for a stall.
#[derive(Default)]
pub(super) struct SessionState {
    pub(super) request: Option<Request<Incoming>>,
    pub(super) response: Option<Response<ResponseBody>>,
    /// When the client last made progress. The time is `None` while the server waits for script code, which may take as
    /// long as it likes.
    pub(super) waiting_since: Option<u64>,
    /// True while part of a response is waiting for room in the socket.
    pub(super) unsent: bool,
    /// True if the response in progress is in chunks, and its client has ended its output but has not been probed.
    pub(super) needs_probe: bool,
    /// The bytes that were read and written since the connection was last idle.
    pub(super) traffic: usize,
    pub(super) winding_down: bool,
    /// The waker of the task that polls hyper.
    pub(super) waker: Option<Waker>,
}

/// The flags are outside the lock because every request touches them. Only the task that polls hyper does.
struct Shared {
    clock: Arc<Clock>,
    state: Mutex<SessionState>,
    /// True if the next flush is to send [`PROBE`].
    probes_at_flush: AtomicBool,
    /// True if a read has found no input since this flag was taken.
    is_starved: AtomicBool,
}

#[derive(Clone)]
pub(super) struct SharedState(Arc<Shared>);

pub(super) struct ServerTransport {
    stream: ServerStream,
    state: SharedState,
    /// The start of a request, which was in a buffer of hyper's that has been replaced.
    unread: Bytes,
}

impl SharedState {
    pub(super) fn new(clock: Arc<Clock>) -> SharedState {
        SharedState(Arc::new(Shared {
            clock,
            state: Mutex::default(),
            probes_at_flush: AtomicBool::new(false),
            is_starved: AtomicBool::new(false),
        }))
    }

    pub(super) fn clock(&self) -> &Clock {
        &self.0.clock
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, SessionState> {
        self.0.state.lock()
    }

    /// hyper flushes its transport only when it has written all that it holds, which is between two chunks for as long
    /// as the body has not ended.
    pub(super) fn probe_at_flush(&self, probes: bool) {
        self.0.probes_at_flush.store(probes, Ordering::Relaxed);
    }

    /// Returns whether a read has found no input since the last call.
    pub(super) fn take_starved(&self) -> bool {
        self.0.is_starved.swap(false, Ordering::Relaxed)
    }

    /// Starts hyper on a stream, from which the `unread` bytes have been taken already.
    pub(super) fn start_protocol(&self, stream: ServerStream, unread: Bytes) -> Protocol {
        let mut builder = http1::Builder::new();
        builder.half_close(true).max_header_size(MAX_HEAD_BYTES).max_headers(MAX_HEADERS);
        // The date that hyper writes is the real one.
        builder.auto_date_header(!self.clock().is_virtual());
        builder.serve_connection(HyperIo(ServerTransport { stream, state: self.clone(), unread }), self.clone())
    }
}

/// Takes the stream back from hyper, with the bytes that were read ahead.
pub(super) fn stop_protocol(protocol: Protocol) -> (ServerStream, Bytes) {
    let http1::Parts { io: HyperIo(transport), read_buf, .. } = protocol.into_parts();
    (transport.stream, [read_buf, transport.unread].concat().into())
}

impl SessionState {
    /// Cloning a waker is atomic, so one that is already there is kept.
    pub(super) fn set_waker(&mut self, waker: &Waker) {
        self.waker.get_or_insert_with(|| waker.clone()).clone_from(waker);
    }

    fn record_output(&mut self, is_blocked: bool, clock: &Clock) {
        if self.unsent && !is_blocked {
            self.waiting_since = Some(clock.now());
        }
        self.unsent = is_blocked;
    }
}

impl Service<Request<Incoming>> for SharedState {
    type Response = Response<ResponseBody>;
    type Error = Infallible;
    type Future = SharedState;

    fn call(&self, request: Request<Incoming>) -> SharedState {
        self.lock().request = Some(request);
        self.clone()
    }
}

/// This future needs no waker, since the connection is polled after a response has been stored.
impl Future for SharedState {
    type Output = Result<Response<ResponseBody>, Infallible>;

    fn poll(self: Pin<&mut Self>, _: &mut Context) -> Poll<Self::Output> {
        self.lock().response.take().map_or(Poll::Pending, |response| Poll::Ready(Ok(response)))
    }
}

impl Transport for ServerTransport {
    fn poll_read(&mut self, context: &mut Context, mut buffer: ReadBufCursor) -> Poll<io::Result<usize>> {
        if !self.unread.is_empty() {
            let count = self.unread.len().min(buffer.remaining());
            buffer.put_slice(&self.unread.split_to(count));
            return Poll::Ready(Ok(count));
        }
        let read = self.stream.poll_read(context, buffer)?;
        match read {
            Poll::Ready(count) => self.state.lock().traffic += count,
            Poll::Pending => self.state.0.is_starved.store(true, Ordering::Relaxed),
        }
        read.map(Ok)
    }

    fn poll_write(&mut self, context: &mut Context, parts: &[IoSlice]) -> Poll<io::Result<usize>> {
        let sent = self.stream.poll_write(context, parts);
        let mut state = self.state.lock();
        state.record_output(sent.is_pending(), self.state.clock());
        if let Poll::Ready(Ok(count)) = sent {
            state.traffic += count;
        }
        sent
    }

    fn poll_flush(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        if self.state.0.probes_at_flush.load(Ordering::Relaxed) {
            ready!(self.poll_write(context, &[IoSlice::new(PROBE)]))?;
            self.state.probe_at_flush(false);
            self.state.lock().needs_probe = false;
        }
        if !self.stream.is_secure() {
            return Poll::Ready(Ok(()));
        }
        let flushed = self.stream.poll_flush(context);
        self.state.lock().record_output(flushed.is_pending(), self.state.clock());
        flushed
    }

    /// The driver ends the output itself, since TLS may have to wait for room to do so.
    fn close_write(&mut self) {}
}
