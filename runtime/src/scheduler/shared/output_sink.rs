//! Standard output or standard error as the sink of a writer. It adds to the queue that `print` adds to.

use std::fmt::{self, Display};
use std::io;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, ready};

use parking_lot::Mutex;

use super::Shared;
use super::backpressure::LEAD_BYTES;
use super::flusher::{WakerSlot, flush_soon, flush_up_to};
use crate::io::Destination;
use crate::io::writer::{Backlog, ByteSink};

pub(crate) struct OutputSink {
    run: Weak<Shared>,
    destination: Destination,
    waker: Arc<WakerSlot>,
    awaited: Mutex<Option<u64>>,
}

impl OutputSink {
    pub(crate) fn new(shared: &Arc<Shared>, destination: Destination) -> OutputSink {
        OutputSink { run: Arc::downgrade(shared), destination, waker: Arc::default(), awaited: Mutex::default() }
    }

    fn add(&self, shared: &Arc<Shared>, bytes: &[u8]) {
        let queued = shared.reporter.output.add(self.destination, &mut Vec::new(), bytes);
        if queued.has_full_piece || self.destination == Destination::Error {
            start_writing(shared, queued.position);
        }
    }

    /// Returns where the queue ended when the present wait began. Its present end would keep moving while others print.
    fn awaited(&self, shared: &Shared) -> u64 {
        *self.awaited.lock().get_or_insert_with(|| shared.reporter.output.queued())
    }

    /// Waits until the output before a position has been written.
    fn poll_written(&self, shared: &Arc<Shared>, context: &mut Context, position: u64) -> Poll<()> {
        let output = &shared.reporter.output;
        if output.written() < position {
            start_writing(shared, position);
        }
        if output.written() >= position {
            *self.awaited.lock() = None;
            return Poll::Ready(());
        }
        shared.flusher.wake_on_progress(&self.waker, context.waker());
        flush_soon(shared);
        Poll::Pending
    }
}

/// A simulation must not depend on how fast its output is read, so there the worker waits for the reader.
fn start_writing(shared: &Arc<Shared>, position: u64) {
    if shared.mode.is_simulated {
        return flush_up_to(shared, position);
    }
    let output = &shared.reporter.output;
    shared.check_output(output.write_what_fits());
    if output.is_unflushed() {
        flush_soon(shared);
    }
}

impl ByteSink for OutputSink {
    /// All the bytes are taken at once, so that no `print` comes between them.
    fn poll_write(&self, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if let Some(shared) = self.run.upgrade() {
            if let Some(journal) = shared.reporter.output.journal() {
                ready!(journal.poll_room(context));
            } else {
                let position = self.awaited(&shared).saturating_sub(LEAD_BYTES);
                ready!(self.poll_written(&shared, context, position));
            }
            self.add(&shared, bytes);
        }
        Poll::Ready(Ok(bytes.len()))
    }

    fn begin_flush(&self) {
        *self.awaited.lock() = None;
    }

    fn poll_flush(&self, context: &mut Context) -> Poll<io::Result<()>> {
        let Some(shared) = self.run.upgrade() else { return Poll::Ready(Ok(())) };
        self.poll_written(&shared, context, self.awaited(&shared)).map(Ok)
    }

    fn poll_close(&self, context: &mut Context) -> Poll<io::Result<()>> {
        self.poll_flush(context)
    }

    fn is_terminal(&self) -> bool {
        self.run.upgrade().is_some_and(|shared| shared.reporter.output.is_terminal(self.destination))
    }

    fn is_journalled(&self) -> bool {
        true
    }

    fn is_standard_error(&self) -> Option<bool> {
        Some(self.destination == Destination::Error)
    }

    fn backlog(&self) -> Option<Arc<dyn Backlog>> {
        Some(Arc::new(OutputSink::new(&self.run.upgrade()?, self.destination)))
    }
}

impl Backlog for OutputSink {
    fn push(&self, bytes: &[u8]) -> io::Result<()> {
        if let Some(shared) = self.run.upgrade() {
            shared.reporter.output.add(self.destination, &mut Vec::new(), bytes);
        }
        Ok(())
    }

    /// The run writes its own output when it ends.
    fn finish(&self) -> io::Result<()> {
        Ok(())
    }
}

impl Display for OutputSink {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(if self.destination == Destination::Out { "standard output" } else { "standard error" })
    }
}
