//! An open file or standard input as a source of bytes. Each read is a call on the blocking pool, unless the file is a
//! named pipe.

use std::fmt::{self, Display};
use std::fs;
use std::io::{self, IsTerminal, Read, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use parking_lot::Mutex;

use super::named_pipe::NamedPipe;
use super::pool::{Job, Pool};
use super::reader::{self, ByteSource, Reader, SourceTraits};
use super::streams::retry_until_ready;
use super::{endpoint, errors, whereabouts};
use crate::failure::Fallible;
use crate::sys;

/// Each read that fills its chunk doubles the next, between these sizes. Larger chunks save trips to the pool, and cost
/// memory.
pub(super) const MIN_CHUNK_BYTES: usize = 16 << 10;
const MAX_CHUNK_BYTES: usize = 512 << 10;

/// A file that is open for reading.
pub struct File {
    name: String,
    pool: Pool,
    traits: SourceTraits,
    state: Mutex<State>,
}

enum State {
    Open(OpenState),
    Pipe(NamedPipe),
    Closed,
}

/// What the pool reads from.
#[derive(Clone)]
pub(super) enum Input {
    /// A file on a disk. Each read names its offset, so one whose bytes are not wanted can be dropped.
    Seekable(Arc<fs::File>),
    /// A terminal may be handed to a child after a read has been cancelled. So a call that has to wait takes nothing,
    /// and a read that is still wanted makes another.
    Terminal(Arc<fs::File>),
    Stream(Arc<Mutex<Box<dyn Read + Send>>>),
}

struct OpenState {
    input: Input,
    /// The offset of the first byte that the reader has yet to be given.
    offset: u64,
    chunk_bytes: usize,
    /// The call in progress. It outlives a read that is cancelled, and the next read takes its bytes.
    job: Option<Job<Vec<u8>>>,
    /// True if that call began before any read asked for it.
    is_ahead: bool,
    /// The waker of the last read that had to wait, which `close` wakes.
    waker: Option<Waker>,
}

impl Input {
    pub(super) fn stream(stream: Box<dyn Read + Send>) -> Input {
        Input::Stream(Arc::new(Mutex::new(stream)))
    }

    /// Returns the process's standard input if that is a terminal.
    pub(super) fn inherited_terminal() -> Option<Input> {
        let input = Some(io::stdin()).filter(IsTerminal::is_terminal)?;
        Some(Input::Terminal(Arc::new(input.as_fd().try_clone_to_owned().ok()?.into())))
    }

    /// Returns the process's standard input, with its offset, if that is a file on a disk.
    pub(super) fn inherited_file() -> Option<(Input, u64)> {
        let mut file = fs::File::from(io::stdin().as_fd().try_clone_to_owned().ok()?);
        let offset = file.stream_position().ok().filter(|_| file.metadata().is_ok_and(|found| found.is_file()))?;
        Some((Input::Seekable(Arc::new(file)), offset))
    }

    /// Opens a file. This blocks.
    pub(super) fn open(path: &std::path::Path) -> io::Result<Input> {
        let mut file = fs::File::open(path)?;
        let kind = file.metadata()?.file_type();
        if kind.is_dir() {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        if (kind.is_file() || kind.is_block_device()) && file.stream_position().is_ok() {
            return Ok(Input::Seekable(Arc::new(file)));
        }
        Ok(if file.is_terminal() { Input::Terminal(Arc::new(file)) } else { Input::stream(Box::new(file)) })
    }

    fn read(&self, offset: u64, size: usize) -> io::Result<Vec<u8>> {
        match self {
            Input::Seekable(file) => retry_until_ready(|| sys::read_at(file.as_fd(), offset, size)),
            Input::Terminal(file) if sys::is_readable(file.as_fd()) => read_chunk(&mut &**file, size),
            Input::Terminal(file) => {
                sys::wait_until_readable(file.as_fd());
                Err(io::ErrorKind::WouldBlock.into())
            }
            Input::Stream(stream) => read_chunk(&mut **stream.lock(), size),
        }
    }
}

fn read_chunk(stream: &mut dyn Read, size: usize) -> io::Result<Vec<u8>> {
    let mut chunk = vec![0; size];
    let count = retry_until_ready(|| stream.read(&mut chunk))?;
    chunk.truncate(count);
    Ok(chunk)
}

impl OpenState {
    fn next_read(&self) -> impl FnOnce() -> io::Result<Vec<u8>> + use<> {
        let input = self.input.clone();
        let offset = self.offset;
        let size = self.chunk_bytes;
        move || input.read(offset, size)
    }

    /// Starts a read that is about to be waited for. That of a stream or a terminal is expected to block.
    fn start_read(&self, pool: &Pool) -> Job<Vec<u8>> {
        if matches!(self.input, Input::Seekable(_)) { pool.offer(self.next_read()) } else { pool.run(self.next_read()) }
    }
}

impl File {
    pub(super) fn reader(pool: Pool, name: String, input: Input) -> Reader<File> {
        let traits = SourceTraits {
            may_have_mark: true,
            may_grow: matches!(input, Input::Seekable(_)),
            is_terminal: matches!(input, Input::Terminal(_)),
            ..SourceTraits::default()
        };
        let open =
            OpenState { input, offset: 0, chunk_bytes: MIN_CHUNK_BYTES, job: None, is_ahead: false, waker: None };
        Reader::new(File { name, pool, traits, state: Mutex::new(State::Open(open)) })
    }

    pub(super) fn pipe_reader(pool: Pool, name: String, pipe: NamedPipe) -> Reader<File> {
        let traits = SourceTraits { may_have_mark: true, ..SourceTraits::default() };
        Reader::new(File { name, pool, traits, state: Mutex::new(State::Pipe(pipe)) })
    }

    /// Returns where the file is now, if it is open and on a disk.
    pub(crate) fn present_path(&self) -> Option<String> {
        match &*self.state.lock() {
            State::Open(OpenState { input: Input::Seekable(file), .. }) => whereabouts::path_of(file, &self.name),
            _ => None,
        }
    }

    fn move_to(&self, offset: u64) -> io::Result<()> {
        let mut state = self.state.lock();
        let open = match &mut *state {
            State::Open(open) if matches!(open.input, Input::Seekable(_)) => open,
            State::Closed => return Err(endpoint::closed()),
            _ => return Err(errors::with_code("invalid", "it is a pipe or a device")),
        };
        open.offset = offset;
        open.chunk_bytes = MIN_CHUNK_BYTES;
        open.job = None;
        Ok(())
    }
}

impl Reader<File> {
    pub async fn seek(&self, offset: i64) -> Fallible<()> {
        let moved = match u64::try_from(offset) {
            Ok(offset) => self.reposition(offset, |file| file.move_to(offset)).await,
            Err(_) => Err(errors::invalid_value(format!("the offset {offset} is negative"))),
        };
        moved.map_err(|error| errors::cannot("seek in", self.source(), &error))
    }
}

impl Display for File {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

impl ByteSource for File {
    fn traits(&self) -> SourceTraits {
        self.traits
    }

    fn poll_fill(&self, context: &mut Context, bytes: &mut Vec<u8>) -> Poll<io::Result<usize>> {
        let mut state = self.state.lock();
        let open = match &mut *state {
            State::Open(open) => open,
            State::Pipe(pipe) => return pipe.poll_fill(context, bytes),
            State::Closed => return Poll::Ready(Err(endpoint::closed())),
        };
        open.waker = Some(context.waker().clone());
        let chunk = loop {
            let job = open.job.take().unwrap_or_else(|| open.start_read(&self.pool));
            let chunk = ready!(Pin::new(open.job.insert(job)).poll(context));
            open.job = None;
            // The file may have grown since a read ahead found its end.
            let is_stale = std::mem::take(&mut open.is_ahead) && chunk.as_ref().is_ok_and(Vec::is_empty);
            let has_only_waited = chunk.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock);
            if !is_stale && !has_only_waited {
                break chunk;
            }
        };
        open.waker = None;
        let chunk = chunk?;
        let count = chunk.len();
        open.offset += count as u64;
        open.chunk_bytes = (2 * count).clamp(MIN_CHUNK_BYTES, MAX_CHUNK_BYTES);
        // A file that has come this far is probably read to its end, so the next read overlaps with the use of this one.
        if count == MAX_CHUNK_BYTES && self.traits.may_grow {
            open.job = Some(self.pool.run(open.next_read()));
            open.is_ahead = true;
        }
        reader::append_owned(bytes, chunk);
        Poll::Ready(Ok(count))
    }

    fn offset(&self) -> Option<u64> {
        match &*self.state.lock() {
            State::Open(OpenState { input: Input::Seekable(_), offset, .. }) => Some(*offset),
            _ => None,
        }
    }

    fn start_at(&self, offset: u64) {
        _ = self.move_to(offset);
    }

    fn close(&self) {
        let state = std::mem::replace(&mut *self.state.lock(), State::Closed);
        match state {
            State::Open(OpenState { waker: Some(waker), .. }) => waker.wake(),
            State::Pipe(pipe) => pipe.close(),
            _ => {}
        }
    }
}
