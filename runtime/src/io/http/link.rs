//! One exchange of the client: a request and its response, which may cross on the wire.
//!
//! A server may answer before it has read the whole request. The client then goes on sending, unless the answer turns
//! the request down (RFC 9110 section 7.5, RFC 9112 section 9.5). A write that fails ends only the sending, since the
//! response that explains it may be waiting to be read.

use std::error::Error;
use std::future::poll_fn;
use std::io::{self, ErrorKind, IoSlice};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use http::header::{CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{Request, Response, Version};
use hyper::body::Incoming;
use hyper::client::conn::http1::{Builder, Connection, SendRequest};
use hyper::rt::ReadBufCursor;
use parking_lot::Mutex;

use super::message::{
    BodyFault, MAX_BODY_BYTES, MAX_HEAD_BYTES, MAX_HEADERS, Whole, body_too_large, list_items, poll_body,
};
use super::stream::Stream;
use super::wire::{Transport, Wire};
use crate::io::fault;

/// How long a server that has answered in full may take nothing of the rest of the request, if it has said that it will
/// close and if it has not. Longer spares a slow one a cut upload, and holds the caller up for one that never reads.
const PATIENCE_IF_CLOSING: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Link {
    shared: ToServer,
    sender: SendRequest<Whole>,
    /// `None` once it has ended.
    connection: Option<Box<Connection<Wire<ToServer>, Whole>>>,
}

/// What hyper and the link both use. One task polls both, so the lock is never contended.
#[derive(Clone)]
struct ToServer(Arc<Mutex<Exchange>>);

struct Exchange {
    stream: Stream,
    upload: Upload,
    /// The response's status is 300 or more, and it came before the request had all been sent.
    is_refused: bool,
    is_closing: bool,
    /// A server that closes with part of the request unread cannot end its refusal other than by a reset.
    may_end_by_reset: bool,
    /// The system reports a reset only once. If a write got it, the end of the input must repeat it.
    reset: Option<io::Error>,
}

#[derive(Clone, Copy, PartialEq)]
enum Upload {
    NotBegun,
    Sending,
    Sent,
    /// Whatever is left of the request is dropped.
    Stopped,
}

impl Link {
    pub(super) async fn new(stream: Stream) -> io::Result<Link> {
        let exchange = Exchange {
            stream,
            upload: Upload::NotBegun,
            is_refused: false,
            is_closing: false,
            may_end_by_reset: false,
            reset: None,
        };
        let shared = ToServer(Arc::new(Mutex::new(exchange)));
        let mut builder = Builder::new();
        builder.max_header_size(MAX_HEAD_BYTES).max_headers(MAX_HEADERS);
        builder.allow_obsolete_multiline_headers_in_responses(true).allow_spaces_after_header_name_in_responses(true);
        let (sender, connection) = builder.handshake(Wire(shared.clone())).await.map_err(explain)?;
        Ok(Link { shared, sender, connection: Some(Box::new(connection)) })
    }

    /// Begins to send the request, and gives the head of the response.
    pub(super) async fn send(&mut self, request: Request<Whole>) -> io::Result<Response<Incoming>> {
        let has_body = !request.body().0.is_empty();
        let mut response = pin!(self.sender.send_request(request));
        // This poll only begins the request. Reading starts with the next.
        self.poll_connection(&mut Context::from_waker(Waker::noop()));
        let response = self.drive(|context| response.as_mut().poll(context)).await.map_err(explain)?;
        let mut exchange = self.shared.0.lock();
        exchange.is_refused = exchange.upload != Upload::Sent && response.status().as_u16() >= 300;
        exchange.is_closing = announces_close(&response);
        // A small body is all sent whether or not it is read. Over TLS, only `close_notify` shows a true end.
        let may_be_unread = exchange.is_refused || (has_body && response.status().is_client_error());
        exchange.may_end_by_reset = may_be_unread && !exchange.stream.is_secure();
        // A response with no stated end may last until the client has closed. Any other just ends the sending when it ends.
        let is_framed = [CONTENT_LENGTH, TRANSFER_ENCODING].iter().any(|name| response.headers().contains_key(name));
        if exchange.is_refused && exchange.is_closing && !is_framed {
            exchange.close_write();
        }
        Ok(response)
    }

    /// Reads the body of the response, and sends the rest of a request that the server has not turned down.
    pub(super) async fn receive(&mut self, mut body: Incoming) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        match self.drive(|context| poll_body(&mut body, context, &mut bytes, MAX_BODY_BYTES)).await {
            Ok(()) => {}
            Err(BodyFault::TooLarge) => return Err(body_too_large()),
            Err(BodyFault::Broken(error)) => return Err(explain(error)),
        }
        if self.has_more_to_send() {
            let exchange = self.shared.0.lock();
            exchange.stream.limit_stall(if exchange.is_closing { PATIENCE_IF_CLOSING } else { PATIENCE });
        }
        poll_fn(|context| {
            if self.has_more_to_send() {
                self.poll_connection(context);
            }
            if self.has_more_to_send() { Poll::Pending } else { Poll::Ready(()) }
        })
        .await;
        Ok(bytes)
    }

    /// Gives the stream, if it is fit for another exchange.
    pub(super) fn into_idle_stream(self) -> Option<Stream> {
        let is_ready = self.connection.is_some() && self.sender.is_ready();
        drop(self.connection);
        let exchange = Arc::into_inner(self.shared.0)?.into_inner();
        (is_ready && exchange.upload == Upload::Sent).then_some(exchange.stream)
    }

    fn has_more_to_send(&self) -> bool {
        let exchange = self.shared.0.lock();
        self.connection.is_some() && exchange.upload == Upload::Sending && !exchange.is_refused
    }

    /// A connection that fails hands its error to the response or the body that is awaited.
    async fn drive<T>(&mut self, mut awaited: impl FnMut(&mut Context) -> Poll<T>) -> T {
        poll_fn(|context| {
            self.poll_connection(context);
            awaited(context)
        })
        .await
    }

    fn poll_connection(&mut self, context: &mut Context) {
        self.connection.take_if(|connection| Pin::new(&mut **connection).poll(context).is_ready());
    }
}

fn announces_close(response: &Response<Incoming>) -> bool {
    let has_option =
        |option: &[u8]| list_items(response.headers(), &CONNECTION).any(|item| item.eq_ignore_ascii_case(option));
    has_option(b"close") || (response.version() == Version::HTTP_10 && !has_option(b"keep-alive"))
}

fn explain(error: hyper::Error) -> io::Error {
    let causes = || std::iter::successors(Some(&error as &dyn Error), |&cause| cause.source());
    let system = causes().find_map(|cause| cause.downcast_ref::<io::Error>());
    if let Some(copy) = system.and_then(fault::copy) {
        copy
    } else if error.is_parse_too_large() {
        fault::coded(
            "too_large",
            format!("the head of the response passes the limit of 64 KiB or {MAX_HEADERS} headers"),
        )
    } else if error.is_incomplete_message() || system.is_some_and(|cause| cause.kind() == ErrorKind::UnexpectedEof) {
        fault::coded("reset", "the server closed the connection before the response was complete")
    } else {
        fault::coded("protocol", causes().map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }
}

impl Exchange {
    fn stop_after(&mut self, error: io::Error) {
        self.upload = Upload::Stopped;
        // A broken pipe follows an orderly close, after which the input does end where the server meant it to.
        self.reset = Some(error).filter(|error| error.kind() != ErrorKind::BrokenPipe);
    }

    fn close_write(&mut self) {
        self.upload = Upload::Stopped;
        self.stream.close_write();
    }
}

impl Transport for ToServer {
    fn poll_read(&mut self, context: &mut Context, room: ReadBufCursor) -> Poll<io::Result<usize>> {
        let exchange = &mut *self.0.lock();
        // hyper would take a response that comes even before the request for a fault.
        if exchange.upload == Upload::NotBegun {
            return Poll::Pending;
        }
        let read = match std::task::ready!(exchange.stream.poll_read(context, room)) {
            Ok(0) => exchange.reset.take().map_or(Ok(0), Err),
            read => read,
        };
        Poll::Ready(match read {
            Err(error) if exchange.may_end_by_reset && error.kind() == ErrorKind::ConnectionReset => Ok(0),
            read => read,
        })
    }

    fn poll_write(&mut self, context: &mut Context, parts: &[IoSlice]) -> Poll<io::Result<usize>> {
        let exchange = &mut *self.0.lock();
        if exchange.upload != Upload::Stopped {
            exchange.upload = Upload::Sending;
            match exchange.stream.poll_write(context, parts) {
                Poll::Ready(Err(error)) => exchange.stop_after(error),
                written => return written,
            }
        }
        Poll::Ready(Ok(parts.iter().map(|part| part.len()).sum()))
    }

    /// hyper queues a whole request at once, and flushes only when all that it has queued is written.
    fn poll_flush(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        let exchange = &mut *self.0.lock();
        if exchange.upload == Upload::Sending {
            match std::task::ready!(exchange.stream.poll_flush(context)) {
                Ok(()) => exchange.upload = Upload::Sent,
                Err(error) => exchange.stop_after(error),
            }
        }
        Poll::Ready(Ok(()))
    }

    fn close_write(&mut self) {
        self.0.lock().stream.close_write();
    }
}
