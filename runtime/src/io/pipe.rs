//! The two ends of a pipe, as a source and a sink that wait on the poller.

use std::fmt::{self, Display};
use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::task::{Context, Poll};

use mio::Interest;
use mio::unix::pipe::{self, Receiver, Sender};

use super::endpoint::Endpoint;
use super::poller::{Direction, Sources};
use super::reader::{ByteSource, Reader, append};
use super::writer::ByteSink;

/// The reading end of a child's output.
pub struct Pipe {
    endpoint: Endpoint<Receiver>,
    name: String,
}

/// The writing end of a child's input, a named pipe, or a terminal.
pub(super) struct PipeSink {
    pub(super) endpoint: Endpoint<Sender>,
    name: String,
}

impl Pipe {
    /// Makes a pipe, and returns this process's end and the child's.
    pub(super) fn from_child(sources: &Arc<Sources>, name: String) -> io::Result<(Reader<Pipe>, OwnedFd)> {
        let (theirs, ours) = pipe::new()?;
        theirs.set_nonblocking(false)?;
        let endpoint = Endpoint::new(sources, ours, Interest::READABLE)?;
        Ok((Reader::new(Pipe { endpoint, name }), theirs.into()))
    }
}

impl PipeSink {
    /// Fails for a device that the poller cannot watch, which is one that never makes a write wait.
    pub(super) fn new(sources: &Arc<Sources>, name: String, descriptor: OwnedFd) -> io::Result<PipeSink> {
        let endpoint = Endpoint::new(sources, Sender::from(descriptor), Interest::WRITABLE)?;
        endpoint.with(|sender| sender.set_nonblocking(true))?;
        Ok(PipeSink { endpoint, name })
    }

    /// Makes a pipe, and returns this process's end and the child's.
    pub(super) fn to_child(sources: &Arc<Sources>, name: String) -> io::Result<(PipeSink, OwnedFd)> {
        let (theirs, ours) = io::pipe()?;
        Ok((PipeSink::new(sources, name, ours.into())?, theirs.into()))
    }
}

impl Display for Pipe {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

impl ByteSource for Pipe {
    fn poll_fill(&self, context: &mut Context, bytes: &mut Vec<u8>) -> Poll<io::Result<usize>> {
        self.endpoint.poll_read(context, usize::MAX, |read| append(bytes, read))
    }

    fn close(&self) {
        self.endpoint.close();
    }
}

impl Display for PipeSink {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

impl ByteSink for PipeSink {
    fn poll_write(&self, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.endpoint.poll(Direction::Write, context, |mut sender| sender.write(bytes))
    }

    fn poll_close(&self, _: &mut Context) -> Poll<io::Result<()>> {
        self.endpoint.close();
        Poll::Ready(Ok(()))
    }

    fn is_terminal(&self) -> bool {
        self.endpoint.with(|sender| Ok(sender.as_fd().is_terminal())).unwrap_or(false)
    }
}
