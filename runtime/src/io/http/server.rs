//! The server's side of one connection. Its task asks for a request, stores the response, and asks again.
//!
//! hyper expects to call a service. Ours only leaves the request in an [`Exchange`] and waits for the response to
//! appear there, so the handler runs as ordinary script code between two polls.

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

use super::message::{BodyFault, MAX_HEAD_BYTES, MAX_HEADERS, Whole, poll_body};
use super::wire::{self, Transport, Wire};
use crate::failure::{Failure, Fallible};
use crate::io::net::{Connection, Socket};
use crate::value::Handle;

/// hyper leaves the opening of an HTTP/2 connection unanswered.
const NOT_HTTP_1: &[u8] = b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

/// A request whose body has all come.
pub type Received = Request<Vec<u8>>;

pub struct Session {
    connection: Handle<Connection>,
    exchange: SharedExchange,
    driver: Mutex<Box<Driver>>,
}

/// What passes between hyper, the connection's task, and the task that watches for a stall.
#[derive(Default)]
struct Exchange {
    request: Option<Request<Incoming>>,
    response: Option<Response<Whole>>,
    /// When the client last made progress. It is `None` while the handler runs, which may take as long as it likes.
    waiting_since: Option<Instant>,
    /// Part of a response is waiting for room in the socket.
    unsent: bool,
    winding_down: bool,
    /// Of the connection's task.
    waker: Option<Waker>,
}

#[derive(Clone, Default)]
struct SharedExchange(Arc<Mutex<Exchange>>);

struct Driver {
    /// `None` once HTTP has ended on this connection.
    protocol: Option<http1::Connection<Wire<ToClient>, SharedExchange>>,
    /// The request that is being read, with its body so far.
    reading: Option<(Request<Incoming>, Vec<u8>)>,
    max_body: usize,
    is_head: bool,
    /// The client may still be sending something that was refused.
    refused: bool,
}

struct ToClient {
    connection: Handle<Connection>,
    exchange: SharedExchange,
}

impl Session {
    pub fn new(connection: Handle<Connection>, max_body: usize) -> Session {
        wire::show_slow_progress(connection.socket());
        let exchange = SharedExchange::default();
        let wire = Wire(ToClient { connection: connection.clone(), exchange: exchange.clone() });
        let mut builder = http1::Builder::new();
        builder.half_close(true).max_header_size(MAX_HEAD_BYTES).max_headers(MAX_HEADERS);
        let protocol = Some(builder.serve_connection(wire, exchange.clone()));
        let driver = Driver { protocol, reading: None, max_body, is_head: false, refused: false };
        Session { connection, exchange, driver: Mutex::new(Box::new(driver)) }
    }

    /// Sends the last response and reads the next request. Whatever goes wrong is the client's affair, and gives `None`.
    pub fn poll_request(&self, context: &mut Context) -> Poll<Option<Received>> {
        let driver = &mut **self.driver.lock();
        let winding_down = {
            let mut exchange = self.exchange.0.lock();
            exchange.waiting_since.get_or_insert_with(Instant::now);
            exchange.waker = Some(context.waker().clone());
            exchange.winding_down
        };
        while let Some(protocol) = &mut driver.protocol {
            if winding_down {
                Pin::new(&mut *protocol).graceful_shutdown();
            }
            if let Poll::Ready(ending) = Pin::new(protocol).poll(context) {
                if ending.as_ref().is_err_and(hyper::Error::is_parse_version_h2) {
                    _ = wire::poll_send(self.connection.socket(), context, &[IoSlice::new(NOT_HTTP_1)]);
                    self.connection.close_write();
                }
                driver.refused |= ending.is_err_and(|error| error.is_parse());
                driver.protocol = None;
            } else if let Some(request) = ready!(driver.poll_received(&self.exchange, context)) {
                return Poll::Ready(Some(request));
            }
        }
        if driver.refused && !winding_down {
            ready!(self.poll_drain(context));
        }
        Poll::Ready(None)
    }

    /// Closing a socket with unread input resets it, and the client could lose the response that says why.
    fn poll_drain(&self, context: &mut Context) -> Poll<()> {
        let count = ready!(self.connection.socket().endpoint.poll_read(context, usize::MAX, |_| {}));
        if count.unwrap_or(0) == 0 {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }

    pub fn respond(&self, status: i64, mut headers: HeaderMap, body: &[u8]) -> Fallible<()> {
        let code = u16::try_from(status).ok().filter(|code| (200..600).contains(code));
        let unfit =
            || Failure::new("value", format!("the status of a response is from 200 to 599, and {status} is not"));
        let status = code.and_then(|code| StatusCode::from_u16(code).ok()).ok_or_else(unfit)?;
        // The body alone decides how it is framed, unless it is left out in answer to HEAD.
        headers.remove(TRANSFER_ENCODING);
        if let Some(length) = headers.remove(CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse::<u64>().ok())
            && body.is_empty()
            && self.driver.lock().is_head
        {
            headers.insert(CONTENT_LENGTH, length.into());
        }
        self.exchange.0.lock().response = Some(response(status, headers, Bytes::copy_from_slice(body)));
        Ok(())
    }

    /// For how long the client has kept the server waiting.
    pub fn stalled_for(&self) -> Duration {
        self.exchange.0.lock().waiting_since.map(|since| since.elapsed()).unwrap_or_default()
    }

    /// Ends the connection after the request in progress, or now if there is none.
    pub fn wind_down(&self) {
        let mut exchange = self.exchange.0.lock();
        exchange.winding_down = true;
        exchange.waker.take().into_iter().for_each(Waker::wake);
    }
}

impl Driver {
    /// Gives `None` if it refused the request, so that there is a response to send.
    fn poll_received(&mut self, exchange: &SharedExchange, context: &mut Context) -> Poll<Option<Received>> {
        let mut exchange = exchange.0.lock();
        // A client that sends requests and reads no responses must not make them pile up.
        if exchange.unsent {
            return Poll::Pending;
        }
        let (mut request, mut body, is_new) = match (self.reading.take(), exchange.request.take()) {
            (Some((request, body)), _) => (request, body, false),
            (None, Some(request)) => (request, Vec::new(), true),
            (None, None) => return Poll::Pending,
        };
        let before = body.len();
        let Poll::Ready(outcome) = poll_body(request.body_mut(), context, &mut body, self.max_body) else {
            // The bytes of a head are no progress, or a client could hold its connection with one now and then.
            if is_new || body.len() > before {
                exchange.waiting_since = Some(Instant::now());
            }
            self.reading = Some((request, body));
            return Poll::Pending;
        };
        let status = match outcome {
            Ok(()) => {
                (self.is_head, exchange.waiting_since) = (request.method() == Method::HEAD, None);
                return Poll::Ready(Some(request.map(|_| body)));
            }
            Err(BodyFault::TooLarge) => StatusCode::PAYLOAD_TOO_LARGE,
            Err(BodyFault::Broken(_)) => StatusCode::BAD_REQUEST,
        };
        let headers = HeaderMap::from_iter([(CONNECTION, HeaderValue::from_static("close"))]);
        (exchange.response, self.refused) = (Some(response(status, headers, Bytes::new())), true);
        Poll::Ready(None)
    }
}

fn response(status: StatusCode, headers: HeaderMap, body: Bytes) -> Response<Whole> {
    let mut response = Response::new(Whole(body));
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    response
}

impl Service<Request<Incoming>> for SharedExchange {
    type Response = Response<Whole>;
    type Error = Infallible;
    type Future = SharedExchange;

    fn call(&self, request: Request<Incoming>) -> SharedExchange {
        self.0.lock().request = Some(request);
        self.clone()
    }
}

/// It needs no waker, since whoever stores a response polls the connection next.
impl Future for SharedExchange {
    type Output = Result<Response<Whole>, Infallible>;

    fn poll(self: Pin<&mut Self>, _: &mut Context) -> Poll<Self::Output> {
        self.0.lock().response.take().map_or(Poll::Pending, |response| Poll::Ready(Ok(response)))
    }
}

impl Transport for ToClient {
    fn socket(&self) -> &Socket {
        self.connection.socket()
    }

    fn poll_read(&mut self, context: &mut Context, room: ReadBufCursor) -> Poll<io::Result<()>> {
        wire::poll_receive(self.socket(), context, room)
    }

    fn poll_write(&mut self, context: &mut Context, parts: &[IoSlice]) -> Poll<io::Result<usize>> {
        let sent = wire::poll_send(self.socket(), context, parts);
        let mut exchange = self.exchange.0.lock();
        if std::mem::replace(&mut exchange.unsent, sent.is_pending()) && sent.is_ready() {
            exchange.waiting_since = Some(Instant::now());
        }
        sent
    }
}
