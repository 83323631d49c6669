//! A file on a disk as a sink. Writes gather in a buffer, which the blocking pool writes while the next one fills.

use std::fmt::{self, Display};
use std::fs;
use std::io::{self, Write};
use std::mem::{replace, take};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

use super::pool::Pool;
use super::unclosed::{Backlog, Registration, Unclosed};
use super::writer::ByteSink;
use super::{endpoint, errors};

/// A buffer is written once it holds this much. More saves trips to the pool, and loses more to a `kill`.
const DUE_BYTES: usize = 64 << 10;

/// A write waits while the buffer holds this much. More rides out a slow disk for longer, and costs memory.
const MAX_BUFFER_BYTES: usize = 512 << 10;

pub(super) struct FileSink {
    file: Arc<BufferedFile>,
    pool: Pool,
    _registration: Registration,
}

struct BufferedFile {
    name: String,
    /// The file is locked before the state, and stays locked while a buffer is written, which keeps the buffers in order.
    file: Mutex<Option<fs::File>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    buffer: Vec<u8>,
    /// True if the buffer is to be written without waiting for more.
    is_due: bool,
    /// True from the request for a call on the pool until that call has nothing left to do.
    is_draining: bool,
    is_closing: bool,
    /// The first failure. Nothing is written after it, since the file would have a gap.
    failure: Option<io::Error>,
    is_failure_known: bool,
    waker: Option<Waker>,
}

impl FileSink {
    pub(super) fn new(name: String, file: fs::File, pool: Pool, unclosed: &Arc<Unclosed>) -> FileSink {
        let file = Arc::new(BufferedFile { name, file: Mutex::new(Some(file)), state: Mutex::default() });
        FileSink { _registration: unclosed.register(file.clone()), file, pool }
    }

    /// Runs `step` on the state, and then has the pool write the buffer if that is due.
    fn update<T>(&self, step: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.file.state.lock();
        let was_due = state.is_due;
        let result = step(&mut state);
        // Only a flush or a close makes a buffer due by itself, and either then waits for the write.
        let is_awaited = state.is_due && !was_due;
        state.is_due |= state.buffer.len() >= DUE_BYTES;
        let must_start = state.is_due && !replace(&mut state.is_draining, true);
        drop(state);
        if must_start {
            let file = self.file.clone();
            // If the pool has no thread, this one writes.
            let drain = move |_| file.drain();
            if is_awaited {
                self.pool.offer_detached(drain);
            } else {
                self.pool.run_detached(drain);
            }
        }
        result
    }
}

impl Drop for FileSink {
    fn drop(&mut self) {
        // The registration then finishes the file, and closes it even if a call on the pool still holds it.
        self.file.state.lock().is_closing = true;
    }
}

impl State {
    fn check(&mut self) -> io::Result<()> {
        let Some(failure) = &self.failure else { return Ok(()) };
        self.is_failure_known = true;
        Err(errors::copy(failure).unwrap_or_else(|| failure.kind().into()))
    }

    fn poll_drained(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        self.is_due |= !self.buffer.is_empty();
        if self.is_due || self.is_draining {
            self.waker = Some(context.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(self.check())
    }
}

impl BufferedFile {
    /// Writes buffers for as long as one is due. This blocks.
    fn drain(&self) {
        let mut file = self.file.lock();
        let mut spare = Vec::new();
        loop {
            let mut state = self.state.lock();
            let is_due = take(&mut state.is_due);
            state.is_draining = is_due;
            let is_last = state.is_closing;
            if is_due {
                std::mem::swap(&mut state.buffer, &mut spare);
            }
            let waker = state.waker.take();
            drop(state);
            if let Some(waker) = waker {
                waker.wake();
            }
            if !is_due {
                return;
            }
            self.write(&mut file, &spare);
            spare.clear();
            if is_last {
                *file = None;
            }
        }
    }

    fn write(&self, file: &mut Option<fs::File>, bytes: &[u8]) {
        if let Some(Err(error)) = file.as_mut().map(|file| file.write_all(bytes)) {
            *file = None;
            self.state.lock().failure = Some(error);
        }
    }
}

impl Backlog for BufferedFile {
    fn push(&self, bytes: &[u8]) -> io::Result<()> {
        let mut state = self.state.lock();
        if state.is_closing && !state.is_failure_known {
            return Err(endpoint::closed());
        }
        state.buffer.extend_from_slice(bytes);
        Ok(())
    }

    /// The caller writes the last buffer itself, so whatever it does next finds the file complete.
    fn finish(&self) -> io::Result<()> {
        let mut file = self.file.lock();
        let buffer = take(&mut self.state.lock().buffer);
        self.write(&mut file, &buffer);
        let mut state = self.state.lock();
        if state.is_closing {
            *file = None;
        }
        if state.is_failure_known { Ok(()) } else { state.check() }
    }
}

impl ByteSink for FileSink {
    fn poll_write(&self, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.update(|state| {
            state.check()?;
            let count = bytes.len().min(MAX_BUFFER_BYTES.saturating_sub(state.buffer.len()));
            if count == 0 {
                state.waker = Some(context.waker().clone());
                return Poll::Pending;
            }
            state.buffer.extend_from_slice(&bytes[..count]);
            Poll::Ready(Ok(count))
        })
    }

    fn try_buffer(&self, bytes: &[u8]) -> bool {
        self.update(|state| {
            let has_room = state.failure.is_none() && state.buffer.len() + bytes.len() <= MAX_BUFFER_BYTES;
            if has_room {
                state.buffer.extend_from_slice(bytes);
            }
            has_room
        })
    }

    fn poll_flush(&self, context: &mut Context) -> Poll<io::Result<()>> {
        self.update(|state| state.poll_drained(context))
    }

    fn poll_close(&self, context: &mut Context) -> Poll<io::Result<()>> {
        self.update(|state| {
            state.is_due |= !replace(&mut state.is_closing, true);
            state.poll_drained(context)
        })
    }

    fn backlog(&self) -> Option<Arc<dyn Backlog>> {
        Some(self.file.clone())
    }
}

impl Display for BufferedFile {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

impl Display for FileSink {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.file.fmt(formatter)
    }
}
