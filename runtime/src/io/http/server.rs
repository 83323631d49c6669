//! The server's side of one connection. Its task asks for a request, stores the response, and asks again.
//!
//! hyper expects to call a service. This one only leaves the request in a [`SessionState`] and waits for the response
//! to appear there, so the handler runs as ordinary script code between two polls.
//!
//! Closing a socket with unread input resets it, which can destroy the end of the last response. So the server closes
//! in stages (RFC 9112 section 9.6): it ends its output, and then drops input until the client ends that.

use std::convert::Infallible;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_LENGTH, HeaderMap, HeaderValue, TRANSFER_ENCODING};
use http::{Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::rt::ReadBufCursor;
use hyper::server::conn::http1;
use hyper::service::Service;
use parking_lot::Mutex;

use super::message::{BodyError, FullBody, MAX_HEAD_BYTES, MAX_HEADERS, body_bytes, poll_body};
use super::transport::{self, HyperIo, Transport};
use super::validation::validate;
use crate::failure::{Failure, Fallible};
use crate::io::net::Connection;
use crate::value::{Handle, Text};

/// hyper leaves the opening of an HTTP/2 connection unanswered.
const NOT_HTTP_1: &[u8] = b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

/// hyper's buffers start at this size, and grow with the traffic but never shrink. After more traffic than this, an
/// idle connection gets new ones.
const INITIAL_BUFFER_BYTES: usize = 8 << 10;

type Protocol = http1::Connection<HyperIo<ServerTransport>, SharedState>;

/// A request whose whole body has arrived.
pub type Received = Request<Vec<u8>>;

/// One connection of the server, as its task and the task that watches for a stall share it.
pub struct Session {
    connection: Handle<Connection>,
    state: SharedState,
    driver: Mutex<Box<Driver>>,
}

/// What passes between hyper, the connection's task, and the task that watches for a stall.
#[derive(Default)]
struct SessionState {
    request: Option<Request<Incoming>>,
    response: Option<Response<FullBody>>,
    /// When the client last made progress. The time is `None` while the handler runs, which may take as long as it
    /// likes.
    waiting_since: Option<Instant>,
    /// True while part of a response is waiting for room in the socket.
    unsent: bool,
    /// The bytes that were read and written since the connection was last idle.
    traffic: usize,
    winding_down: bool,
    /// The waker of the connection's task.
    waker: Option<Waker>,
}

#[derive(Clone, Default)]
struct SharedState(Arc<Mutex<SessionState>>);

/// The part of a session that only the connection's task uses.
struct Driver {
    /// The protocol is `None` once HTTP has ended on this connection.
    protocol: Option<Protocol>,
    /// The request that is being read, with its body so far.
    reading: Option<(Request<Incoming>, Vec<u8>)>,
    max_body: usize,
    is_head: bool,
    /// True if the protocol has been replaced, and has produced no request since. hyper would wait for one before it
    /// stopped.
    is_restarted: bool,
}

struct ServerTransport {
    connection: Handle<Connection>,
    state: SharedState,
    /// The start of a request, which was in the buffer that has been replaced.
    unread: Bytes,
}

impl Session {
    pub fn new(connection: Handle<Connection>, max_body: usize) -> Session {
        transport::limit_unsent_bytes(connection.socket());
        let state = SharedState::default();
        let transport = ServerTransport { connection: connection.clone(), state: state.clone(), unread: Bytes::new() };
        let driver = Driver {
            protocol: Some(transport.start_protocol()),
            reading: None,
            max_body,
            is_head: false,
            is_restarted: false,
        };
        Session { connection, state, driver: Mutex::new(Box::new(driver)) }
    }

    /// Sends the last response and reads the next request. An error concerns only this client, so it ends the
    /// connection and the result is `None`.
    pub fn poll_request(&self, context: &mut Context) -> Poll<Option<Received>> {
        let driver = &mut **self.driver.lock();
        let winding_down = {
            let mut state = self.state.0.lock();
            state.waiting_since.get_or_insert_with(Instant::now);
            state.waker = Some(context.waker().clone());
            state.winding_down
        };
        while let Some(protocol) = &mut driver.protocol {
            if winding_down {
                Pin::new(&mut *protocol).graceful_shutdown();
            }
            if let Poll::Ready(ending) = Pin::new(protocol).poll(context) {
                if ending.is_err_and(|error| error.is_parse_version_h2()) {
                    _ = transport::poll_send(self.connection.socket(), context, &[IoSlice::new(NOT_HTTP_1)]);
                }
                self.end_protocol(driver);
                continue;
            }
            match driver.poll_received(&self.state, context) {
                Poll::Ready(Ok(request)) => return Poll::Ready(Some(request)),
                Poll::Ready(Err(status)) => self.refuse(status),
                Poll::Pending if !winding_down && driver.shrink_if_idle(&self.state) => {}
                Poll::Pending if winding_down && driver.is_restarted => self.end_protocol(driver),
                Poll::Pending => return Poll::Pending,
            }
        }
        if !winding_down {
            ready!(self.poll_drain(context));
        }
        Poll::Ready(None)
    }

    fn end_protocol(&self, driver: &mut Driver) {
        self.connection.close_write();
        driver.protocol = None;
        driver.reading = None;
    }

    /// Drops input until the client ends it, or the connection is closed for a stall.
    fn poll_drain(&self, context: &mut Context) -> Poll<()> {
        let count = ready!(self.connection.socket().endpoint.poll_read(context, usize::MAX, |_| {}));
        if count.unwrap_or(0) == 0 {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }

    /// Drops the input that has arrived after the last request, and returns whether a reset could still cost the client
    /// part of a response. A server that is winding down waits for this alone, since an idle client may never close.
    pub fn must_linger(&self) -> bool {
        let socket = self.connection.socket();
        let winding_down = self.state.0.lock().winding_down;
        winding_down && transport::discard_input(socket) && !transport::is_delivered(socket)
    }

    fn refuse(&self, status: StatusCode) {
        let headers = HeaderMap::from_iter([(CONNECTION, HeaderValue::from_static("close"))]);
        self.state.0.lock().response = Some(response(status, headers, Bytes::new()));
    }

    pub fn respond(&self, status: i64, mut headers: HeaderMap, body: &Text) -> Fallible<()> {
        let code = u16::try_from(status).ok().filter(|code| (200..600).contains(code));
        let invalid =
            || Failure::new("value", format!("the status of a response is from 200 to 599, and {status} is not"));
        let status = code.and_then(|code| StatusCode::from_u16(code).ok()).ok_or_else(invalid)?;
        // The body alone decides how it is framed, unless it is left out in answer to HEAD.
        headers.remove(TRANSFER_ENCODING);
        let declared = headers.remove(CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
        // hyper leaves out the body of a 204 or a 304, and RFC 9110 section 15.3.6 forbids that of a 205 too.
        let may_have_body = status != StatusCode::RESET_CONTENT;
        let body = if may_have_body { body_bytes(body) } else { Bytes::new() };
        if let Some(length) = declared
            && may_have_body
            && body.is_empty()
            && self.driver.lock().is_head
        {
            headers.insert(CONTENT_LENGTH, length.into());
        }
        self.state.0.lock().response = Some(response(status, headers, body));
        Ok(())
    }

    /// Returns for how long the client has kept the server waiting.
    pub fn stalled_for(&self) -> Duration {
        self.state.0.lock().waiting_since.map(|since| since.elapsed()).unwrap_or_default()
    }

    /// Ends the connection after the request in progress, or at once if there is none.
    pub fn wind_down(&self) {
        let mut state = self.state.0.lock();
        state.winding_down = true;
        if let Some(waker) = state.waker.take() {
            waker.wake();
        }
    }
}

impl Driver {
    /// Returns the next request, or the status that refuses it.
    fn poll_received(&mut self, shared: &SharedState, context: &mut Context) -> Poll<Result<Received, StatusCode>> {
        let mut state = shared.0.lock();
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
            validate(&mut request)?;
        }
        let before = body.len();
        let Poll::Ready(outcome) = poll_body(request.body_mut(), context, &mut body, self.max_body) else {
            // The bytes of a head are no progress, or a client could hold its connection with one now and then.
            if is_new || body.len() > before {
                shared.0.lock().waiting_since = Some(Instant::now());
            }
            self.reading = Some((request, body));
            return Poll::Pending;
        };
        Poll::Ready(match outcome {
            Ok(()) => {
                self.is_head = request.method() == Method::HEAD;
                shared.0.lock().waiting_since = None;
                Ok(request.map(|_| body))
            }
            Err(BodyError::TooLarge) => Err(StatusCode::PAYLOAD_TOO_LARGE),
            Err(BodyError::Transport(_)) => Err(StatusCode::BAD_REQUEST),
        })
    }

    /// Between requests, replaces hyper's side of the connection if its buffers may have grown. Returns whether it did.
    fn shrink_if_idle(&mut self, shared: &SharedState) -> bool {
        let mut state = shared.0.lock();
        let is_busy = self.reading.is_some() || state.response.is_some() || state.unsent;
        if is_busy || std::mem::take(&mut state.traffic) < INITIAL_BUFFER_BYTES {
            return false;
        }
        drop(state);
        let Some(protocol) = self.protocol.take() else { return false };
        let http1::Parts { io: HyperIo(mut transport), read_buf, .. } = protocol.into_parts();
        transport.unread = [read_buf, transport.unread].concat().into();
        self.protocol = Some(transport.start_protocol());
        self.is_restarted = true;
        true
    }
}

fn response(status: StatusCode, headers: HeaderMap, body: Bytes) -> Response<FullBody> {
    let mut response = Response::new(FullBody(body));
    *response.status_mut() = status;
    *response.headers_mut() = headers;
    response
}

impl Service<Request<Incoming>> for SharedState {
    type Response = Response<FullBody>;
    type Error = Infallible;
    type Future = SharedState;

    fn call(&self, request: Request<Incoming>) -> SharedState {
        self.0.lock().request = Some(request);
        self.clone()
    }
}

/// This future needs no waker, since whoever stores a response polls the connection next.
impl Future for SharedState {
    type Output = Result<Response<FullBody>, Infallible>;

    fn poll(self: Pin<&mut Self>, _: &mut Context) -> Poll<Self::Output> {
        self.0.lock().response.take().map_or(Poll::Pending, |response| Poll::Ready(Ok(response)))
    }
}

impl ServerTransport {
    fn start_protocol(self) -> Protocol {
        let state = self.state.clone();
        let mut builder = http1::Builder::new();
        builder.half_close(true).max_header_size(MAX_HEAD_BYTES).max_headers(MAX_HEADERS);
        builder.serve_connection(HyperIo(self), state)
    }
}

impl Transport for ServerTransport {
    fn poll_read(&mut self, context: &mut Context, mut buffer: ReadBufCursor) -> Poll<io::Result<usize>> {
        if !self.unread.is_empty() {
            let count = self.unread.len().min(buffer.remaining());
            buffer.put_slice(&self.unread.split_to(count));
            return Poll::Ready(Ok(count));
        }
        let count = ready!(transport::poll_receive(self.connection.socket(), context, buffer))?;
        self.state.0.lock().traffic += count;
        Poll::Ready(Ok(count))
    }

    fn poll_write(&mut self, context: &mut Context, parts: &[IoSlice]) -> Poll<io::Result<usize>> {
        let sent = transport::poll_send(self.connection.socket(), context, parts);
        let mut state = self.state.0.lock();
        if state.unsent && sent.is_ready() {
            state.waiting_since = Some(Instant::now());
        }
        state.unsent = sent.is_pending();
        if let Poll::Ready(Ok(count)) = sent {
            state.traffic += count;
        }
        sent
    }

    fn close_write(&mut self) {
        self.connection.close_write();
    }
}
