//! TLS for either side of a connection: rustls, driven by the poller.

use std::io::{self, BufRead, ErrorKind, IoSlice, Write};
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, ready};

use hyper::rt::ReadBufCursor;
use rustls::client::Resumption;
use rustls::pki_types::ServerName;
use rustls::{
    AlertDescription, CertificateError, ClientConfig, ClientConnection, Connection, InvalidMessage, RootCertStore,
};

use crate::io::errors;
use crate::io::net::{Network, Socket};
use crate::io::poller::Direction;

/// The client's configuration, which all runs share and which never changes. Making it reads the system's certificates,
/// or those that `SSL_CERT_FILE` and `SSL_CERT_DIR` name.
static CONFIG: LazyLock<Result<Arc<ClientConfig>, String>> = LazyLock::new(|| {
    let found = rustls_native_certs::load_native_certs();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    if roots.is_empty() {
        let cause = found.errors.first().map(|error| format!(": {error}")).unwrap_or_default();
        return Err(format!("no root certificate was found{cause}"));
    }
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds far faster than aws-lc")]
    let builder = ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().map_err(|error| error.to_string())?;
    Ok(Arc::new(builder.with_root_certificates(roots).with_no_client_auth()))
});

pub(super) struct Tls {
    connection: Connection,
    /// True once the handshake has ended and its last record has been sent.
    is_established: bool,
}

impl Tls {
    pub(super) fn new(connection: impl Into<Connection>) -> Tls {
        Tls { connection: connection.into(), is_established: false }
    }

    pub(super) async fn for_client(network: &Network, host: &str) -> io::Result<Tls> {
        let mut config = network.pool.run(|| CONFIG.clone().map_err(tls_error)).await?;
        // The sessions to resume are shared by all runs, so one seed of a search would change the handshakes of the next.
        if network.simulated.is_some() {
            Arc::make_mut(&mut config).resumption = Resumption::disabled();
        }
        let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).map_err(tls_error)?;
        ClientConnection::new(config, name).map(Tls::new).map_err(explain_tls_error)
    }

    pub(super) fn poll_handshake(&mut self, socket: &Socket, context: &mut Context) -> Poll<io::Result<()>> {
        while !self.is_established {
            ready!(self.poll_flush(socket, context))?;
            if !self.connection.is_handshaking() {
                self.is_established = true;
            } else if ready!(self.poll_records(socket, context))? == 0 {
                return Poll::Ready(Err(tls_error("the peer closed the connection during the TLS handshake")));
            } else {
                self.connection.process_new_packets().map_err(explain_tls_error)?;
            }
        }
        Poll::Ready(Ok(()))
    }

    fn poll_records(&mut self, socket: &Socket, context: &mut Context) -> Poll<io::Result<usize>> {
        socket.poll_with(Direction::Read, context, |stream| self.connection.read_tls(stream))
    }

    /// An end without `close_notify` is an `UnexpectedEof`, since anyone on the way could have caused it. hyper does
    /// not read that far if the length of the body is known.
    pub(super) fn poll_read(
        &mut self,
        socket: &Socket,
        context: &mut Context,
        mut buffer: ReadBufCursor,
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_handshake(socket, context))?;
        loop {
            let mut reader = self.connection.reader();
            match reader.fill_buf() {
                Ok(bytes) => {
                    let count = bytes.len().min(buffer.remaining());
                    buffer.put_slice(&bytes[..count]);
                    reader.consume(count);
                    return Poll::Ready(Ok(count));
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    // rustls repeats an error on every later call, so the text that came before it is read first.
                    self.connection.process_new_packets().map_err(explain_tls_error)?;
                    ready!(self.poll_records(socket, context))?;
                    _ = self.connection.process_new_packets();
                }
                Err(error) => return Poll::Ready(Err(error)),
            }
        }
    }

    pub(super) fn poll_write(
        &mut self,
        socket: &Socket,
        context: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_flush(socket, context))?;
        Poll::Ready(self.connection.writer().write_vectored(parts))
    }

    pub(super) fn poll_flush(&mut self, socket: &Socket, context: &mut Context) -> Poll<io::Result<()>> {
        while self.connection.wants_write() {
            ready!(socket.poll_with(Direction::Write, context, |stream| self.connection.write_tls(stream)))?;
        }
        Poll::Ready(Ok(()))
    }

    /// Sends `close_notify`, or the alert of an earlier error, as far as the socket takes it without waiting.
    pub(super) fn send_close_notify(&mut self, socket: &Socket) {
        self.connection.send_close_notify();
        while self.connection.wants_write() {
            if socket.try_with(|stream| self.connection.write_tls(stream)).unwrap_or(0) == 0 {
                return;
            }
        }
    }
}

/// Adds advice to the errors that come of a common mistake.
pub(in crate::io) fn explain_tls_error(error: rustls::Error) -> io::Error {
    match &error {
        rustls::Error::InvalidCertificate(CertificateError::Other(other))
            if matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity)) =>
        {
            tls_error(
                "the server's certificate is marked as a certificate authority, so it cannot identify a server; \
                 make a self-signed one with `-addext basicConstraints=CA:FALSE`, and name it in SSL_CERT_FILE",
            )
        }
        rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer) => {
            tls_error(format_args!("{error}; to trust the issuer, name its certificate in SSL_CERT_FILE"))
        }
        rustls::Error::AlertReceived(AlertDescription::CertificateRequired) => {
            tls_error(format_args!("{error}; the server asks for a client certificate, and this client sends none"))
        }
        rustls::Error::InvalidMessage(InvalidMessage::InvalidContentType) => {
            tls_error(format_args!("{error}; the peer does not seem to speak TLS"))
        }
        _ => tls_error(error),
    }
}

fn tls_error(cause: impl std::fmt::Display) -> io::Error {
    errors::with_code("tls", cause)
}
