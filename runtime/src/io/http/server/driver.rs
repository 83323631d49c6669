//! Polls hyper for one connection: to read requests, to move streamed bodies, and to end the connection.

use std::io::IoSlice;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::{Method, Request, StatusCode, Version};
use hyper::body::{Body, Incoming};

use super::request_body::{RequestBody, poll_whole};
use super::response_body::BodyPipe;
use super::state::{Protocol, ServerStream, SharedState, stop_protocol};
use super::validation::validate;
use crate::io::http::transport::Transport;
use crate::io::net::Connection;
use crate::io::poller::Direction;
use crate::value::Handle;

/// hyper leaves the opening of an HTTP/2 connection unanswered.
const NOT_HTTP_1: &[u8] = b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

/// hyper's buffers start at this size, and grow with the traffic but never shrink. After more traffic than this, an
/// idle connection gets new ones.
const INITIAL_BUFFER_BYTES: usize = 8 << 10;

/// A request with its whole body, or with none if the body is streamed.
pub type Received = Request<Vec<u8>>;

/// How a handler gets the body of a request.
#[derive(Clone, Copy)]
pub enum BodyMode {
    Whole { max_bytes: usize },
    Streamed,
}

/// How the client can tell where a streamed response ends.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Framing {
    Length,
    Chunks,
    /// HTTP/1.0 has no chunks, so the end of the connection ends the body.
    Close,
}

/// A streamed response that is in progress.
pub(super) struct Outgoing {
    pub(super) pipe: Arc<BodyPipe>,
    pub(super) framing: Framing,
    pub(super) has_seen_input_end: bool,
}

/// The part of a session that only the task which polls uses.
pub(super) struct Driver {
    pub(super) connection: Handle<Connection>,
    pub(super) state: SharedState,
    /// The protocol is `None` once HTTP has ended on this connection.
    pub(super) protocol: Option<Protocol>,
    /// The stream, from the end of HTTP until its output has been ended.
    closing: Option<ServerStream>,
    body_mode: BodyMode,
    /// The request that is being read whole, with its body so far.
    reading: Option<(Request<Incoming>, Vec<u8>)>,
    /// The streamed body of the request in progress.
    pub(super) incoming: Option<Arc<RequestBody>>,
    /// The rest of a body that its handler has left unread.
    pub(super) discarding: Option<Incoming>,
    pub(super) outgoing: Option<Outgoing>,
    pub(super) is_head: bool,
    pub(super) version: Version,
    /// True while closing the socket resets it, which alone tells the client that a [`Framing::Close`] body is cut.
    resets_on_close: bool,
    /// True if the protocol has been replaced, and has produced no request since. hyper would wait for one before it
    /// stopped.
    is_restarted: bool,
}

impl Driver {
    pub(super) fn new(connection: Handle<Connection>, stream: ServerStream, body_mode: BodyMode) -> Driver {
        let state = SharedState::new(connection.socket().clock());
        Driver {
            connection,
            protocol: Some(state.start_protocol(stream, Bytes::new())),
            state,
            closing: None,
            body_mode,
            reading: None,
            incoming: None,
            discarding: None,
            outgoing: None,
            is_head: false,
            version: Version::HTTP_11,
            resets_on_close: false,
            is_restarted: false,
        }
    }

    pub(super) fn poll_request(&mut self, context: &mut Context) -> Poll<Option<Received>> {
        let winding_down = {
            let mut state = self.state.lock();
            state.waiting_since.get_or_insert_with(|| self.state.clock().now());
            state.set_waker(context.waker());
            state.winding_down
        };
        if winding_down {
            self.discarding = None;
        }
        while self.poll_protocol(context, winding_down).is_pending() {
            if self.discarding.is_some() {
                ready!(self.poll_discard(context));
                continue;
            }
            match self.poll_received(context) {
                Poll::Ready(Ok(request)) => return Poll::Ready(Some(request)),
                Poll::Ready(Err(status)) => self.refuse(status),
                Poll::Pending if !winding_down && self.shrink_if_idle() => {}
                Poll::Pending if winding_down && self.is_restarted => self.end_protocol(),
                Poll::Pending => return Poll::Pending,
            }
        }
        if let Some(stream) = &mut self.closing {
            ready!(stream.poll_close_write(context));
            self.closing = None;
        }
        if !winding_down {
            ready!(self.poll_drain(context));
        }
        Poll::Ready(None)
    }

    /// Lets hyper work, and is ready once HTTP has ended.
    fn poll_protocol(&mut self, context: &mut Context, winding_down: bool) -> Poll<()> {
        let Some(protocol) = &mut self.protocol else { return Poll::Ready(()) };
        if winding_down {
            Pin::new(&mut *protocol).graceful_shutdown();
        }
        let ending = ready!(Pin::new(protocol).poll(context));
        if self.resets_on_close && ending.is_err() {
            self.cut();
            return Poll::Ready(());
        }
        self.set_reset_on_close(false);
        self.end_protocol();
        if let Some(stream) = &mut self.closing
            && ending.is_err_and(|error| error.is_parse_version_h2())
        {
            _ = stream.poll_write(context, &[IoSlice::new(NOT_HTTP_1)]);
        }
        Poll::Ready(())
    }

    fn end_protocol(&mut self) {
        self.closing = self.protocol.take().map(|protocol| stop_protocol(protocol).0);
        self.reading = None;
        self.discarding = None;
    }

    /// Ends the connection in the middle of a message, so that the client cannot take that for a whole one.
    pub(super) fn cut(&mut self) {
        if self.resets_on_close {
            return self.close();
        }
        self.end_protocol();
        self.closing = None;
        self.connection.close_write();
    }

    pub(super) fn close(&mut self) {
        // Dropping a stream sends TLS's `close_notify`, which must not follow a body that it would make look whole.
        if !self.resets_on_close {
            self.end_protocol();
            self.closing = None;
        }
        self.connection.reader().close();
        self.protocol = None;
    }

    pub(super) fn set_reset_on_close(&mut self, resets: bool) {
        if self.resets_on_close != resets {
            self.resets_on_close = resets;
            self.connection.socket().set_reset_on_close(resets);
        }
    }

    /// Drops input until the client ends it, or the connection is closed for a stall.
    fn poll_drain(&self, context: &mut Context) -> Poll<()> {
        let count = ready!(self.connection.socket().poll_read(context, usize::MAX, |_| {}));
        if count.unwrap_or(0) == 0 {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }

    /// Drops the rest of a body. That is no progress, so the client has one stall's time for all of it.
    fn poll_discard(&mut self, context: &mut Context) -> Poll<()> {
        if let Some(body) = &mut self.discarding {
            while let Some(Ok(_)) = ready!(Pin::new(&mut *body).poll_frame(context)) {}
        }
        self.discarding = None;
        self.state.lock().waiting_since = Some(self.state.clock().now());
        Poll::Ready(())
    }

    /// Returns the next request, or the status that refuses it.
    fn poll_received(&mut self, context: &mut Context) -> Poll<Result<Received, StatusCode>> {
        let mut state = self.state.lock();
        // A client that sends requests and reads no responses must not make them pile up.
        if state.unsent {
            return Poll::Pending;
        }
        let (mut request, mut body, is_new) = match (self.reading.take(), state.request.take()) {
            (Some((request, body)), _) => (request, body, false),
            (None, Some(request)) => (request, Vec::new(), true),
            (None, None) => return Poll::Pending,
        };
        drop(state);
        if is_new {
            self.is_restarted = false;
            self.version = request.version();
            validate(&mut request)?;
        }
        let BodyMode::Whole { max_bytes } = self.body_mode else {
            return Poll::Ready(Ok(self.accept_streamed(request)));
        };
        let before = body.len();
        let Poll::Ready(outcome) = poll_whole(request.body_mut(), context, &mut body, max_bytes) else {
            // The bytes of a head are no progress, or a client could hold its connection with one now and then.
            if is_new || body.len() > before {
                self.state.lock().waiting_since = Some(self.state.clock().now());
            }
            self.reading = Some((request, body));
            return Poll::Pending;
        };
        outcome?;
        Poll::Ready(Ok(self.accept(request.map(|_| body))))
    }

    fn accept_streamed(&mut self, request: Request<Incoming>) -> Received {
        let (head, body) = request.into_parts();
        self.incoming = (!body.is_end_stream()).then(|| Arc::new(RequestBody::new(&head, body)));
        self.accept(Request::from_parts(head, Vec::new()))
    }

    fn accept(&mut self, request: Received) -> Received {
        self.is_head = request.method() == Method::HEAD;
        self.state.lock().waiting_since = None;
        request
    }

    /// Between requests, replaces hyper's side of the connection if its buffers may have grown. Returns whether it did.
    fn shrink_if_idle(&mut self) -> bool {
        let mut state = self.state.lock();
        let is_busy = self.reading.is_some() || state.response.is_some() || state.unsent;
        if is_busy || std::mem::take(&mut state.traffic) < INITIAL_BUFFER_BYTES {
            return false;
        }
        drop(state);
        let Some(protocol) = self.protocol.take() else { return false };
        let (stream, unread) = stop_protocol(protocol);
        self.protocol = Some(self.state.start_protocol(stream, unread));
        self.is_restarted = true;
        true
    }

    /// Moves the streamed bodies of the exchange in progress. It is ready once the client has left, or all of a
    /// streamed response that will ever be sent is on its way.
    pub(super) fn poll_bodies(&mut self, context: &mut Context) -> Poll<()> {
        if self.connection.socket().poll_end(Direction::Write, context).is_ready() {
            self.cut();
        }
        let may_have_left = self.check_input_end(context);
        // Only the reads of this poll show whether hyper still wants input.
        self.state.take_starved();
        let (winding_down, traffic_before) = {
            let mut state = self.state.lock();
            state.set_waker(context.waker());
            (state.winding_down, state.traffic)
        };
        if self.poll_protocol(context, winding_down).is_ready() {
            return Poll::Ready(());
        }
        let mut state = self.state.lock();
        if self.outgoing.as_ref().is_some_and(|outgoing| outgoing.pipe.is_over(state.unsent)) {
            return Poll::Ready(());
        }
        let waits_for_client = state.unsent || self.state.take_starved() || may_have_left;
        let since = state.waiting_since.filter(|_| state.traffic == traffic_before);
        state.waiting_since = waits_for_client.then(|| since.unwrap_or_else(|| self.state.clock().now()));
        Poll::Pending
    }

    /// Has the client of a streamed response probed once it ends its output. Returns true if it has ended that and
    /// cannot be probed, so that only a response that moves shows it to be there.
    fn check_input_end(&mut self, context: &mut Context) -> bool {
        let Some(outgoing) = &mut self.outgoing else { return false };
        if !outgoing.has_seen_input_end && self.connection.socket().poll_end(Direction::Read, context).is_ready() {
            outgoing.has_seen_input_end = true;
            self.state.lock().needs_probe = outgoing.framing == Framing::Chunks;
        }
        outgoing.has_seen_input_end && outgoing.framing != Framing::Chunks
    }
}

/// A streamed response that hyper has not taken holds the state that holds it.
impl Drop for Driver {
    fn drop(&mut self) {
        let response = self.state.lock().response.take();
        drop(response);
    }
}
