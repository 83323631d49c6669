//! The client's side of TLS: rustls, moved along by the poller.

use std::future::poll_fn;
use std::io::{self, BufRead, ErrorKind, IoSlice, Write};
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, ready};

use hyper::rt::ReadBufCursor;
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, RootCertStore};

use crate::io::fault;
use crate::io::net::Socket;
use crate::io::poller::Direction;
use crate::io::pool::blocking;

/// Making it reads the system's certificates, or those that `SSL_CERT_FILE` and `SSL_CERT_DIR` name.
static CONFIG: LazyLock<Result<Arc<ClientConfig>, String>> = LazyLock::new(|| {
    let (found, mut roots) = (rustls_native_certs::load_native_certs(), RootCertStore::empty());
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

pub(super) struct Tls(ClientConnection);

impl Tls {
    pub(super) async fn handshake(socket: &Socket, host: &str) -> io::Result<Tls> {
        let config = blocking(|| CONFIG.clone().map_err(refusal)).await?;
        let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).map_err(refusal)?;
        let mut tls = Tls(ClientConnection::new(config, name).map_err(refusal)?);
        poll_fn(|context| {
            loop {
                ready!(tls.poll_flush(socket, context))?;
                if !tls.0.is_handshaking() {
                    return Poll::Ready(Ok(()));
                } else if ready!(tls.poll_records(socket, context))? == 0 {
                    return Poll::Ready(Err(refusal("the server closed the connection during the TLS handshake")));
                }
            }
        })
        .await?;
        Ok(tls)
    }

    fn poll_records(&mut self, socket: &Socket, context: &mut Context) -> Poll<io::Result<usize>> {
        let count = ready!(socket.endpoint.poll(Direction::Read, context, |mut stream| self.0.read_tls(&mut stream)))?;
        self.0.process_new_packets().map_err(refusal)?;
        Poll::Ready(Ok(count))
    }

    pub(super) fn poll_read(
        &mut self,
        socket: &Socket,
        context: &mut Context,
        mut room: ReadBufCursor,
    ) -> Poll<io::Result<()>> {
        loop {
            let mut reader = self.0.reader();
            match reader.fill_buf() {
                Ok(bytes) => {
                    let count = bytes.len().min(room.remaining());
                    room.put_slice(&bytes[..count]);
                    reader.consume(count);
                    return Poll::Ready(Ok(()));
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => _ = ready!(self.poll_records(socket, context))?,
                // Many servers close without saying so in TLS. HTTP's own framing shows whether a body is whole.
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Poll::Ready(Ok(())),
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
        Poll::Ready(self.0.writer().write_vectored(parts))
    }

    pub(super) fn poll_flush(&mut self, socket: &Socket, context: &mut Context) -> Poll<io::Result<()>> {
        while self.0.wants_write() {
            ready!(socket.endpoint.poll(Direction::Write, context, |mut stream| self.0.write_tls(&mut stream)))?;
        }
        Poll::Ready(Ok(()))
    }
}

fn refusal(cause: impl std::fmt::Display) -> io::Error {
    fault::coded("tls", cause)
}
