//! A socket as hyper reads and writes it.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use hyper::rt::ReadBufCursor;
use socket2::SockRef;

use crate::io::net::Socket;
use crate::io::poller::Direction;

/// A socket, with whatever lies between it and HTTP.
pub(super) trait Transport: Unpin {
    fn socket(&self) -> &Socket;

    fn poll_read(&mut self, context: &mut Context, room: ReadBufCursor) -> Poll<io::Result<()>>;

    fn poll_write(&mut self, context: &mut Context, parts: &[IoSlice]) -> Poll<io::Result<usize>>;

    fn poll_flush(&mut self, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

pub(super) fn poll_receive(socket: &Socket, context: &mut Context, mut room: ReadBufCursor) -> Poll<io::Result<()>> {
    socket.endpoint.poll_read(context, room.remaining(), |bytes| room.put_slice(bytes)).map_ok(drop)
}

pub(super) fn poll_send(socket: &Socket, context: &mut Context, parts: &[IoSlice]) -> Poll<io::Result<usize>> {
    socket.endpoint.poll(Direction::Write, context, |stream| SockRef::from(stream).send_vectored(parts))
}

/// A full socket takes more only once a third of its megabytes have gone, so a slow reader would look stalled.
pub(super) fn show_slow_progress(socket: &Socket) {
    /// More saves wake-ups on a fast line, and raises the least speed that counts as progress.
    const MOST_UNSENT_BYTES: u32 = 128 << 10;
    // It fails only on a dead socket, which a read then reports.
    #[cfg(target_os = "linux")]
    let _ = socket.endpoint.with(|stream| SockRef::from(stream).set_tcp_notsent_lowat(MOST_UNSENT_BYTES));
}

pub(super) struct Wire<T>(pub(super) T);

impl<T: Transport> hyper::rt::Read for Wire<T> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, room: ReadBufCursor) -> Poll<io::Result<()>> {
        self.0.poll_read(context, room)
    }
}

impl<T: Transport> hyper::rt::Write for Wire<T> {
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

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        self.0.socket().close_write();
        Poll::Ready(Ok(()))
    }
}
