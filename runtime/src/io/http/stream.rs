//! A connection of the client or the server, plain or with TLS. It holds no message and no buffer of hyper's.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use hyper::rt::ReadBufCursor;
use url::Url;

use super::tls::Tls;
use super::transport::{self, Transport};
use crate::io::net::{Connection, Network, Socket};
use crate::value::Handle;

/// What keeps a stream's socket open. The server's socket belongs to a script's connection, which another task may
/// close.
pub(super) trait SocketOwner: Unpin {
    fn socket(&self) -> &Socket;
}

impl SocketOwner for Socket {
    fn socket(&self) -> &Socket {
        self
    }
}

impl SocketOwner for Handle<Connection> {
    fn socket(&self) -> &Socket {
        Connection::socket(self)
    }
}

pub(super) struct Stream<S: SocketOwner> {
    owner: S,
    tls: Option<Box<Tls>>,
}

pub(super) type ClientStream = Stream<Socket>;

impl ClientStream {
    pub(super) async fn open(network: &Network, url: &Url) -> io::Result<ClientStream> {
        let host = url.host_str().unwrap_or_default();
        let port = url.port_or_known_default().unwrap_or_default();
        let mut stream = Stream::new(network.connect(&format!("{host}:{port}")).await?, None);
        if matches!(url.scheme(), "https" | "wss") {
            stream.owner.mark_encrypted();
            let tls = stream.tls.insert(Box::new(Tls::for_client(network, host).await?));
            poll_fn(|context| tls.poll_handshake(&stream.owner, context)).await?;
        }
        Ok(stream)
    }
}

impl<S: SocketOwner> Stream<S> {
    /// The first read carries out the handshake of `tls`.
    pub(super) fn new(owner: S, tls: Option<Tls>) -> Stream<S> {
        if tls.is_some() {
            owner.socket().mark_encrypted();
        }
        Stream { owner, tls: tls.map(Box::new) }
    }

    pub(super) fn is_secure(&self) -> bool {
        self.tls.is_some()
    }

    pub(super) fn set_stall_timeout(&self, timeout: Duration) {
        self.owner.socket().set_stall_timeout(timeout);
    }

    /// Ends the output, and waits for room for TLS's `close_notify` if the socket is full.
    pub(super) fn poll_close_write(&mut self, context: &mut Context) -> Poll<()> {
        if let Some(tls) = &mut self.tls {
            tls.send_close_notify(self.owner.socket());
            // The flush fails only if the connection has ended already.
            _ = ready!(tls.poll_flush(self.owner.socket(), context));
        }
        self.owner.socket().close_write();
        Poll::Ready(())
    }

    /// Returns whether the peer has neither closed the connection nor sent anything since the last exchange.
    pub(super) fn is_quiet(&self) -> bool {
        self.owner.socket().is_quiet()
    }
}

impl<S: SocketOwner> Transport for Stream<S> {
    fn poll_read(&mut self, context: &mut Context, buffer: ReadBufCursor) -> Poll<io::Result<usize>> {
        match &mut self.tls {
            Some(tls) => tls.poll_read(self.owner.socket(), context, buffer),
            None => transport::poll_receive(self.owner.socket(), context, buffer),
        }
    }

    fn poll_write(&mut self, context: &mut Context, parts: &[IoSlice]) -> Poll<io::Result<usize>> {
        match &mut self.tls {
            Some(tls) => tls.poll_write(self.owner.socket(), context, parts),
            None => self.owner.socket().poll_write_parts(context, parts),
        }
    }

    fn poll_flush(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        match &mut self.tls {
            Some(tls) => tls.poll_flush(self.owner.socket(), context),
            None => Poll::Ready(Ok(())),
        }
    }

    fn close_write(&mut self) {
        if let Some(tls) = &mut self.tls {
            tls.send_close_notify(self.owner.socket());
        }
        self.owner.socket().close_write();
    }

    fn unacknowledged_bytes(&self) -> usize {
        self.owner.socket().unacknowledged_bytes().unwrap_or(0)
    }

    fn is_simulated(&self) -> bool {
        self.owner.socket().is_simulated()
    }
}

impl<S: SocketOwner> Drop for Stream<S> {
    fn drop(&mut self) {
        if let Some(tls) = &mut self.tls {
            tls.send_close_notify(self.owner.socket());
            // The peer's own `close_notify` may be unread, and a reset would destroy what has yet to be delivered.
            transport::discard_input(self.owner.socket());
        }
    }
}
