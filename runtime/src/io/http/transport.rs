//! A socket as hyper reads and writes it.

use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use hyper::rt::ReadBufCursor;

use crate::io::net::Socket;

/// A socket, with whatever lies between it and HTTP.
pub(super) trait Transport: Unpin {
    /// Returns the number of bytes read, which is zero at the end.
    fn poll_read(&mut self, context: &mut Context, buffer: ReadBufCursor) -> Poll<io::Result<usize>>;

    fn poll_write(&mut self, context: &mut Context, parts: &[IoSlice]) -> Poll<io::Result<usize>>;

    fn poll_flush(&mut self, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn close_write(&mut self);

    /// Returns the number of written bytes that the peer has yet to acknowledge, or zero if that is unknown.
    fn unacknowledged_bytes(&self) -> usize {
        0
    }

    fn is_simulated(&self) -> bool {
        false
    }
}

pub(super) fn poll_receive(
    socket: &Socket,
    context: &mut Context,
    mut buffer: ReadBufCursor,
) -> Poll<io::Result<usize>> {
    socket.poll_read(context, buffer.remaining(), |bytes| buffer.put_slice(bytes))
}

/// Limits the unsent bytes that the socket holds. Otherwise a full socket takes more only once a third of its megabytes
/// have gone, so a slow reader would look stalled.
pub(super) fn limit_unsent_bytes(socket: &Socket) {
    /// More saves wake-ups on a fast line, and raises the least speed that counts as progress.
    const MAX_UNSENT_BYTES: u32 = 128 << 10;
    socket.limit_unsent_bytes(MAX_UNSENT_BYTES);
}

/// Drops the input that has arrived, without waiting. Returns whether the peer may send more.
pub(super) fn discard_input(socket: &Socket) -> bool {
    /// More reads keep up with a faster peer, and hold up the worker for longer.
    const MAX_READS: usize = 64;
    let mut buffer = [0; 16 << 10];
    for _ in 0..MAX_READS {
        match socket.try_with(|stream| stream.read(&mut buffer)) {
            Ok(0) => return false,
            Ok(_) => {}
            Err(error) => return error.kind() == ErrorKind::WouldBlock,
        }
    }
    true
}

/// Returns whether the peer has acknowledged every byte, on a socket whose writing side has been closed.
pub(super) fn is_delivered(socket: &Socket) -> bool {
    // The end of the stream counts as one byte.
    socket.unacknowledged_bytes().is_some_and(|count| count <= 1)
}

/// Adapts a [`Transport`] to hyper's traits for reading and writing.
pub(super) struct HyperIo<T>(pub(super) T);

impl<T: Transport> hyper::rt::Read for HyperIo<T> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: ReadBufCursor) -> Poll<io::Result<()>> {
        self.0.poll_read(context, buffer).map_ok(drop)
    }
}

impl<T: Transport> hyper::rt::Write for HyperIo<T> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.0.poll_write(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        self.0.poll_write(context, parts)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.0.poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        self.0.close_write();
        Poll::Ready(Ok(()))
    }
}
