//! Opening a named pipe, and reading one on the poller.
//!
//! A blocking `open` waits for the other end and cannot be cancelled, so it would take the place of the next reader or
//! writer. These functions do not block, and no event tells that the other end has been opened, so they look at intervals.

use std::fs::{self, File, OpenOptions};
use std::future::poll_fn;
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use mio::Interest;
use mio::unix::pipe::Receiver;

use super::endpoint::Endpoint;
use super::poller::{Direction, Sources};
use super::pool::{Job, Pool};
use super::reader::append;
use crate::sys;

/// The pause between two looks doubles from the first of these to the second. A shorter pause notices the other end
/// sooner, and wakes a thread more often.
const MIN_INTERVAL: Duration = Duration::from_micros(100);
const MAX_INTERVAL: Duration = Duration::from_millis(20);

/// The reading end of a named pipe that has had a writer.
pub(super) struct NamedPipe {
    endpoint: Endpoint<Receiver>,
    /// A byte that was read in looking for the writer.
    first: Option<u8>,
}

/// This blocks.
pub(super) fn is_at(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| found.file_type().is_fifo())
}

/// Waits until the pipe has a reader.
pub(super) async fn open_to_write(pool: &Pool, path: PathBuf) -> io::Result<File> {
    let mut interval = MIN_INTERVAL;
    loop {
        let path = path.clone();
        match pool.run(move || OpenOptions::new().write(true).custom_flags(libc::O_NONBLOCK).open(path)).await {
            Err(error) if error.raw_os_error() == Some(libc::ENXIO) => pause(pool, &mut interval).await?,
            opened => return opened,
        }
    }
}

impl NamedPipe {
    /// Waits until the pipe has had a writer, since it reads as ended before that.
    pub(super) async fn open(pool: &Pool, sources: &Arc<Sources>, path: PathBuf) -> io::Result<NamedPipe> {
        let file = pool.run(move || OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)).await?;
        let endpoint = Endpoint::new(sources, Receiver::from(OwnedFd::from(file)), Interest::READABLE)?;
        let mut interval = MIN_INTERVAL;
        loop {
            let mut byte = [0];
            match endpoint.with(|mut receiver| receiver.read(&mut byte)) {
                Ok(0) => {}
                Ok(_) => return Ok(NamedPipe { endpoint, first: Some(byte[0]) }),
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
            if is_used_during(&endpoint, pause(pool, &mut interval)).await? {
                break;
            }
        }
        Ok(NamedPipe { endpoint, first: None })
    }

    pub(super) fn poll_fill(&mut self, context: &mut Context, bytes: &mut Vec<u8>) -> Poll<io::Result<usize>> {
        if let Some(first) = self.first.take() {
            append(bytes, &[first]);
            let more = self.poll_fill(context, bytes);
            return Poll::Ready(Ok(if let Poll::Ready(Ok(count)) = more { 1 + count } else { 1 }));
        }
        self.endpoint.poll_read(context, usize::MAX, |read| append(bytes, read))
    }

    pub(super) fn close(&self) {
        self.endpoint.close();
    }
}

/// Returns true as soon as a writer has written or has left, and false when the pause ends.
async fn is_used_during(endpoint: &Endpoint<Receiver>, mut pause: Job<()>) -> io::Result<bool> {
    let attempt = |receiver: &Receiver| {
        if sys::is_readable(receiver.as_fd()) { Ok(true) } else { Err(ErrorKind::WouldBlock.into()) }
    };
    poll_fn(|context| match endpoint.poll(Direction::Read, context, attempt) {
        Poll::Pending => Pin::new(&mut pause).poll(context).map_ok(|()| false),
        used => used,
    })
    .await
}

/// The pause takes real time even in a simulation, as the other end does.
fn pause(pool: &Pool, interval: &mut Duration) -> Job<()> {
    let length = *interval;
    *interval = MAX_INTERVAL.min(2 * length);
    pool.run(move || {
        std::thread::sleep(length);
        Ok(())
    })
}
