//! One connection of the client, which carries one exchange at a time.

use std::error::Error;
use std::future::poll_fn;
use std::io::{self, ErrorKind, IoSlice};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use http::{Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::http1::{Builder, Connection, SendRequest};
use hyper::rt::ReadBufCursor;
use url::Url;

use super::message::{BodyFault, MAX_BODY_BYTES, MAX_HEAD_BYTES, MAX_HEADERS, Whole, poll_body};
use super::tls::Tls;
use super::wire::{self, Transport, Wire};
use crate::io::fault;
use crate::io::net::Socket;
use crate::io::poller::Sources;

pub(super) struct Link {
    socket: Arc<Socket>,
    sender: SendRequest<Whole>,
    /// `None` once it has ended.
    connection: Option<Box<Connection<Wire<ToServer>, Whole>>>,
}

struct ToServer {
    socket: Arc<Socket>,
    tls: Option<Box<Tls>>,
}

impl Link {
    pub(super) async fn open(sources: &Arc<Sources>, url: &Url) -> io::Result<Link> {
        let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
        let socket = Arc::new(Socket::connect(sources, &format!("{host}:{port}")).await?);
        let tls = if url.scheme() == "https" { Some(Box::new(Tls::handshake(&socket, host).await?)) } else { None };
        let wire = Wire(ToServer { socket: socket.clone(), tls });
        let handshake = Builder::new().max_header_size(MAX_HEAD_BYTES).max_headers(MAX_HEADERS).handshake(wire);
        let (sender, connection) = handshake.await.map_err(explain)?;
        Ok(Link { socket, sender, connection: Some(Box::new(connection)) })
    }

    pub(super) async fn send(&mut self, request: Request<Whole>) -> io::Result<Response<Incoming>> {
        let mut response = pin!(self.sender.send_request(request));
        self.drive(|context| response.as_mut().poll(context)).await.map_err(explain)
    }

    pub(super) async fn receive(&mut self, mut body: Incoming) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        match self.drive(|context| poll_body(&mut body, context, &mut bytes, MAX_BODY_BYTES)).await {
            Ok(()) => Ok(bytes),
            Err(BodyFault::TooLarge) => Err(body_too_large()),
            Err(BodyFault::Broken(error)) => Err(explain(error)),
        }
    }

    /// A connection that fails hands its error to the response or the body that is awaited.
    async fn drive<T>(&mut self, mut awaited: impl FnMut(&mut Context) -> Poll<T>) -> T {
        poll_fn(|context| {
            self.connection.take_if(|connection| Pin::new(&mut **connection).poll(context).is_ready());
            awaited(context)
        })
        .await
    }

    pub(super) fn is_ready(&self) -> bool {
        self.connection.is_some() && self.sender.is_ready()
    }

    /// Whether the server has neither closed it nor sent anything since the last exchange.
    pub(super) fn is_quiet(&self) -> bool {
        self.socket
            .endpoint
            .with(|stream| stream.peek(&mut [0]))
            .is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }
}

pub(super) fn body_too_large() -> io::Error {
    fault::coded("too_large", "the body of the response passes the limit of 64 MiB")
}

fn explain(error: hyper::Error) -> io::Error {
    let causes = || std::iter::successors(Some(&error as &dyn Error), |&cause| cause.source());
    let system = causes().find_map(|cause| cause.downcast_ref::<io::Error>());
    if let Some(number) = system.and_then(io::Error::raw_os_error) {
        io::Error::from_raw_os_error(number)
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

impl Transport for ToServer {
    fn socket(&self) -> &Socket {
        &self.socket
    }

    fn poll_read(&mut self, context: &mut Context, room: ReadBufCursor) -> Poll<io::Result<()>> {
        match &mut self.tls {
            Some(tls) => tls.poll_read(&self.socket, context, room),
            None => wire::poll_receive(&self.socket, context, room),
        }
    }

    fn poll_write(&mut self, context: &mut Context, parts: &[IoSlice]) -> Poll<io::Result<usize>> {
        match &mut self.tls {
            Some(tls) => tls.poll_write(&self.socket, context, parts),
            None => wire::poll_send(&self.socket, context, parts),
        }
    }

    fn poll_flush(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        if let Some(tls) = &mut self.tls {
            ready!(tls.poll_flush(&self.socket, context))?;
        }
        Poll::Ready(Ok(()))
    }
}
