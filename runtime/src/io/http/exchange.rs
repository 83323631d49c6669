//! One exchange of the client: a request and its response, which may overlap in time.
//!
//! A server may answer before it has read the whole request. The client then goes on sending, unless the answer turns
//! the request down (RFC 9110 section 7.5, RFC 9112 section 9.5). A write that fails ends only the sending, since the
//! response that explains it may be waiting to be read.

use std::error::Error;
use std::future::poll_fn;
use std::io::{self, ErrorKind, IoSlice};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{Request, Response, Version};
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper::client::conn::http1::{Builder, Connection, SendRequest};
use hyper::rt::ReadBufCursor;
use parking_lot::Mutex;

use super::message::{MAX_HEAD_BYTES, MAX_HEADERS, list_items};
use super::stream::ClientStream;
use super::transport::{HyperIo, Transport};
use super::upload::RequestBody;
use crate::io::errors;

/// How long a server that has answered in full may take nothing of the rest of the request, if it has said that it will
/// close and if it has not. A longer time spares a slow server a cut upload, and holds up the caller of one that never
/// reads.
const STALL_TIMEOUT_IF_CLOSING: Duration = Duration::from_secs(3);
const STALL_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Exchange {
    transport: ClientTransport,
    sender: SendRequest<OutgoingBody>,
    /// The connection is `None` once it has ended.
    connection: Option<Box<Connection<HyperIo<ClientTransport>, OutgoingBody>>>,
    /// The bytes that had been read past the response when the connection ended.
    unread: Bytes,
}

/// The state that hyper and the exchange both use. One task polls both, so the lock is never contended.
#[derive(Clone)]
struct ClientTransport(Arc<Mutex<ExchangeState>>);

/// A request's body as hyper polls it.
struct OutgoingBody {
    body: RequestBody,
    transport: ClientTransport,
}

struct ExchangeState {
    stream: ClientStream,
    upload: Upload,
    /// True once hyper has been given all of the request's body.
    is_body_queued: bool,
    /// Why the request's body could not be read.
    body_error: Option<io::Error>,
    /// True if the response has a status of 300 or more, and came before the request had all been sent.
    is_refused: bool,
    /// True if the server has said that it will close the connection.
    is_closing: bool,
    /// A server that closes with part of the request unread cannot end its refusal other than by a reset.
    may_end_by_reset: bool,
    /// The system reports a reset only once. If a write got it, the end of the input must repeat it.
    reset: Option<io::Error>,
}

#[derive(Clone, Copy, PartialEq)]
enum Upload {
    NotStarted,
    Sending,
    Sent,
    /// Whatever is left of the request is dropped.
    Stopped,
}

impl Exchange {
    pub(super) async fn new(stream: ClientStream) -> io::Result<Exchange> {
        let state = ExchangeState {
            stream,
            upload: Upload::NotStarted,
            is_body_queued: false,
            body_error: None,
            is_refused: false,
            is_closing: false,
            may_end_by_reset: false,
            reset: None,
        };
        let transport = ClientTransport(Arc::new(Mutex::new(state)));
        let mut builder = Builder::new();
        builder.max_header_size(MAX_HEAD_BYTES).max_headers(MAX_HEADERS);
        builder.allow_obsolete_multiline_headers_in_responses(true).allow_spaces_after_header_name_in_responses(true);
        let (sender, connection) = builder.handshake(HyperIo(transport.clone())).await.map_err(to_io_error)?;
        Ok(Exchange { transport, sender, connection: Some(Box::new(connection)), unread: Bytes::new() })
    }

    /// Begins to send the request, and returns the head of the response.
    pub(super) async fn send(&mut self, request: Request<RequestBody>) -> io::Result<Response<Incoming>> {
        let has_body = !request.body().is_exhausted();
        self.transport.0.lock().is_body_queued = !has_body;
        let request = request.map(|body| OutgoingBody { body, transport: self.transport.clone() });
        let mut response = pin!(self.sender.send_request(request));
        // This poll only begins the request. Reading starts with the next.
        self.poll_connection(&mut Context::from_waker(Waker::noop()));
        let head = poll_fn(|context| {
            self.poll_connection(context);
            response.as_mut().poll(context)
        });
        let response = head.await.map_err(|error| self.explain(error))?;
        let mut state = self.transport.0.lock();
        state.is_refused = state.upload != Upload::Sent && response.status().as_u16() >= 300;
        state.is_closing = announces_close(&response);
        // A small body is all sent whether or not it is read. Over TLS, only `close_notify` shows a true end.
        let may_be_unread = state.is_refused || (has_body && response.status().is_client_error());
        state.may_end_by_reset = may_be_unread && !state.stream.is_secure();
        // A response with no stated end may last until the client has closed. With any other response, the sending
        // stops when that response ends.
        let is_framed = [CONTENT_LENGTH, TRANSFER_ENCODING].iter().any(|name| response.headers().contains_key(name));
        if state.is_refused && state.is_closing && !is_framed {
            state.close_write();
        }
        Ok(response)
    }

    /// Returns the next bytes of the response's body, or `None` at its end. The request goes on being sent meanwhile.
    pub(super) fn poll_data(&mut self, context: &mut Context, body: &mut Incoming) -> Poll<io::Result<Option<Bytes>>> {
        loop {
            self.poll_connection(context);
            let Some(frame) = ready!(Pin::new(&mut *body).poll_frame(context)) else { return Poll::Ready(Ok(None)) };
            if let Ok(data) = frame.map_err(|error| self.explain(error))?.into_data()
                && !data.is_empty()
            {
                return Poll::Ready(Ok(Some(data)));
            }
        }
    }

    /// Sends the rest of a request that the server has answered and not turned down.
    pub(super) fn poll_sent(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        if self.has_more_to_send() {
            self.transport.0.lock().limit_stall();
            self.poll_connection(context);
        }
        if self.has_more_to_send() {
            return Poll::Pending;
        }
        Poll::Ready(self.transport.0.lock().body_error.take().map_or(Ok(()), Err))
    }

    /// Returns the stream, if it is fit for another exchange.
    pub(super) fn into_idle_stream(mut self) -> Option<ClientStream> {
        // hyper says that it is ready only in a poll after the end of the body.
        if !self.sender.is_ready() {
            self.poll_connection(&mut Context::from_waker(Waker::noop()));
        }
        let is_ready = self.connection.is_some() && self.sender.is_ready();
        drop(self.connection);
        let state = Arc::into_inner(self.transport.0)?.into_inner();
        (is_ready && state.upload == Upload::Sent).then_some(state.stream)
    }

    /// Returns the stream after a 101 response, with the bytes of the new protocol that have been read.
    pub(super) async fn into_upgraded_stream(mut self) -> (ClientStream, Bytes) {
        poll_fn(|context| {
            self.poll_connection(context);
            if self.connection.is_some() { Poll::Pending } else { Poll::Ready(()) }
        })
        .await;
        let state = Arc::into_inner(self.transport.0).expect("only the connection shares the state");
        (state.into_inner().stream, self.unread)
    }

    pub(super) fn has_more_to_send(&self) -> bool {
        let state = self.transport.0.lock();
        self.connection.is_some() && state.upload == Upload::Sending && !state.is_refused
    }

    /// A body that fails to be read ends the connection, and is then the true cause of hyper's error.
    fn explain(&self, error: hyper::Error) -> io::Error {
        self.transport.0.lock().body_error.take().unwrap_or_else(|| to_io_error(error))
    }

    /// A connection that fails hands its error to the response or the body that is awaited.
    fn poll_connection(&mut self, context: &mut Context) {
        if let Some(ended) = self.connection.take_if(|connection| Pin::new(&mut **connection).poll(context).is_ready())
        {
            self.unread = ended.into_parts().read_buf;
        }
    }
}

fn announces_close(response: &Response<Incoming>) -> bool {
    let has_option =
        |option: &[u8]| list_items(response.headers(), &CONNECTION).any(|item| item.eq_ignore_ascii_case(option));
    has_option(b"close") || (response.version() == Version::HTTP_10 && !has_option(b"keep-alive"))
}

fn to_io_error(error: hyper::Error) -> io::Error {
    let causes = || std::iter::successors(Some(&error as &dyn Error), |&cause| cause.source());
    let system = causes().find_map(|cause| cause.downcast_ref::<io::Error>());
    if let Some(copy) = system.and_then(errors::copy) {
        copy
    } else if error.is_parse_too_large() {
        errors::with_code(
            "too_large",
            format!("the head of the response passes the limit of 64 KiB or {MAX_HEADERS} headers"),
        )
    } else if error.is_incomplete_message() || system.is_some_and(|cause| cause.kind() == ErrorKind::UnexpectedEof) {
        errors::with_code("reset", "the server closed the connection before the response was complete")
    } else {
        errors::with_code("protocol", causes().map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }
}

impl ExchangeState {
    fn limit_stall(&self) {
        self.stream.set_stall_timeout(if self.is_closing { STALL_TIMEOUT_IF_CLOSING } else { STALL_TIMEOUT });
    }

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

impl Body for OutgoingBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        // The rest of a reader is left unread, and only the response can end the exchange.
        if self.transport.0.lock().upload == Upload::Stopped {
            return Poll::Pending;
        }
        let chunk = ready!(self.body.poll_chunk(context));
        let mut state = self.transport.0.lock();
        match chunk {
            Ok(chunk) => {
                state.is_body_queued = self.body.is_exhausted();
                Poll::Ready((!chunk.is_empty()).then(|| Ok(Frame::data(chunk))))
            }
            Err(error) => {
                state.body_error = Some(error);
                Poll::Ready(Some(Err(ErrorKind::Other.into())))
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_exhausted()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.length().map(SizeHint::with_exact).unwrap_or_default()
    }
}

impl Transport for ClientTransport {
    fn poll_read(&mut self, context: &mut Context, buffer: ReadBufCursor) -> Poll<io::Result<usize>> {
        let state = &mut *self.0.lock();
        // hyper would take a response that comes even before the request for an error.
        if state.upload == Upload::NotStarted {
            return Poll::Pending;
        }
        let read = match ready!(state.stream.poll_read(context, buffer)) {
            Ok(0) => state.reset.take().map_or(Ok(0), Err),
            read => read,
        };
        Poll::Ready(match read {
            Err(error) if state.may_end_by_reset && error.kind() == ErrorKind::ConnectionReset => Ok(0),
            read => read,
        })
    }

    fn poll_write(&mut self, context: &mut Context, parts: &[IoSlice]) -> Poll<io::Result<usize>> {
        let state = &mut *self.0.lock();
        if state.upload != Upload::Stopped {
            state.upload = Upload::Sending;
            match state.stream.poll_write(context, parts) {
                Poll::Ready(Err(error)) => state.stop_after(error),
                written => return written,
            }
        }
        Poll::Ready(Ok(parts.iter().map(|part| part.len()).sum()))
    }

    /// hyper flushes only when all that it has queued is written.
    fn poll_flush(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        let state = &mut *self.0.lock();
        if state.upload == Upload::Sending {
            match ready!(state.stream.poll_flush(context)) {
                Ok(()) if state.is_body_queued => state.upload = Upload::Sent,
                Ok(()) => {}
                Err(error) => state.stop_after(error),
            }
        }
        Poll::Ready(Ok(()))
    }

    fn close_write(&mut self) {
        self.0.lock().stream.close_write();
    }
}
