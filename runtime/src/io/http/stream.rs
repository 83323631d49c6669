//! The client's connection to a server, plain or with TLS. Between exchanges it holds no message and no buffer of
//! hyper's.

use std::io::{self, ErrorKind, IoSlice};
use std::task::{Context, Poll};
use std::time::Duration;

use hyper::rt::ReadBufCursor;
use url::Url;

use super::tls::Tls;
use super::transport::{self, Transport};
use crate::io::net::{Network, Socket};

pub(super) struct ClientStream {
    socket: Socket,
    tls: Option<Box<Tls>>,
}

impl ClientStream {
    pub(super) async fn open(network: &Network, url: &Url) -> io::Result<ClientStream> {
        let host = url.host_str().unwrap_or_default();
        let port = url.port_or_known_default().unwrap_or_default();
        let mut stream = ClientStream { socket: Socket::connect(network, &format!("{host}:{port}")).await?, tls: None };
        if url.scheme() == "https" {
            let tls = stream.tls.insert(Box::new(Tls::new(&network.pool, host).await?));
            tls.handshake(&stream.socket).await?;
        }
        Ok(stream)
    }

    pub(super) fn is_secure(&self) -> bool {
        self.tls.is_some()
    }

    pub(super) fn set_stall_timeout(&self, timeout: Duration) {
        transport::set_stall_timeout(&self.socket, timeout);
    }

    /// Returns whether the server has neither closed the connection nor sent anything since the last exchange.
    pub(super) fn is_quiet(&self) -> bool {
        let peeked = self.socket.endpoint.with(|stream| stream.peek(&mut [0]));
        peeked.is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }
}

impl Transport for ClientStream {
    fn poll_read(&mut self, context: &mut Context, buffer: ReadBufCursor) -> Poll<io::Result<usize>> {
        match &mut self.tls {
            Some(tls) => tls.poll_read(&self.socket, context, buffer),
            None => transport::poll_receive(&self.socket, context, buffer),
        }
    }

    fn poll_write(&mut self, context: &mut Context, parts: &[IoSlice]) -> Poll<io::Result<usize>> {
        match &mut self.tls {
            Some(tls) => tls.poll_write(&self.socket, context, parts),
            None => transport::poll_send(&self.socket, context, parts),
        }
    }

    fn poll_flush(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        match &mut self.tls {
            Some(tls) => tls.poll_flush(&self.socket, context),
            None => Poll::Ready(Ok(())),
        }
    }

    fn close_write(&mut self) {
        if let Some(tls) = &mut self.tls {
            tls.send_close_notify(&self.socket);
        }
        self.socket.close_write();
    }
}

impl Drop for ClientStream {
    fn drop(&mut self) {
        if let Some(tls) = &mut self.tls {
            tls.send_close_notify(&self.socket);
            // The server's own `close_notify` may be unread, and a reset would destroy what the client has yet to
            // deliver.
            transport::discard_input(&self.socket);
        }
    }
}
