//! How a task writes to standard output and standard error.

use std::sync::atomic::Ordering::Relaxed;

use super::dispatcher::Dispatcher;
use crate::io::writer::Writer;
use crate::io::{Destination, Queued};
use crate::scheduler::shared::backpressure::{LEAD_BYTES, Slowdown};
use crate::scheduler::shared::flusher::{flush_soon, flush_up_to};
use crate::scheduler::shared::output_sink::OutputSink;

/// Each method that is given a text may leave it empty, so that a long one need not be copied.
#[derive(Clone, Copy)]
pub struct Printer<'w> {
    worker: &'w Dispatcher,
    task_id: i64,
}

impl Printer<'_> {
    #[inline]
    pub(super) fn new(worker: &Dispatcher, task_id: i64) -> Printer<'_> {
        Printer { worker, task_id }
    }

    /// Writes a line to standard output, in one piece.
    pub fn print(self, text: &mut Vec<u8>) {
        self.output(Destination::Out, text, b"\n");
    }

    pub fn write(self, text: &mut Vec<u8>) {
        self.output(Destination::Out, text, b"");
    }

    /// Writes a line to standard error, after all that has been written to standard output.
    pub fn eprint(self, text: &mut Vec<u8>) {
        self.output(Destination::Error, text, b"\n");
    }

    pub fn ewrite(self, text: &mut Vec<u8>) {
        self.output(Destination::Error, text, b"");
    }

    pub fn stdout(self) -> Writer {
        Writer::new(OutputSink::new(self.worker.shared(), Destination::Out))
    }

    pub fn stderr(self) -> Writer {
        Writer::new(OutputSink::new(self.worker.shared(), Destination::Error))
    }

    /// Returns whether both streams are the process's own, and not a host's or a test's.
    pub fn is_inherited(self) -> bool {
        self.worker.shared().reporter.output.is_inherited()
    }

    /// Waits until the output so far has been written. Only the task that printed last waits for a stalled reader.
    pub fn flush(self) {
        let shared = self.worker.shared();
        let output = &shared.reporter.output;
        let position = output.queued();
        if shared.last_printer.0.load(Relaxed) == self.task_id {
            return flush_up_to(shared, position);
        }
        if output.written() < position {
            self.start_writing(position);
            output.wait_unless_stalled(position);
        }
    }

    #[inline]
    fn output(self, destination: Destination, text: &mut Vec<u8>, ending: &[u8]) {
        let shared = self.worker.shared();
        let bytes = (text.len() + ending.len()) as u64;
        shared.last_printer.0.store(self.task_id, Relaxed);
        let queued = shared.reporter.output.add(destination, text, ending);
        if queued.has_full_piece || destination == Destination::Error {
            self.start_writing(queued.position);
        }
        if queued.backlog > LEAD_BYTES && bytes > 0 && !shared.mode.is_ordered {
            self.slow_down(bytes, queued);
        }
    }

    /// In a run whose order is fixed, no task can be held up alone, so there the worker waits for the reader.
    fn start_writing(self, position: u64) {
        let shared = self.worker.shared();
        let output = &shared.reporter.output;
        if shared.mode.is_ordered {
            return flush_up_to(shared, position);
        }
        shared.check_output(output.write_what_fits());
        if output.is_unflushed() {
            flush_soon(shared);
        }
    }

    #[cold]
    fn slow_down(self, bytes: u64, queued: Queued) {
        let shared = self.worker.shared();
        let output = &shared.reporter.output;
        let caught_up = queued.position - LEAD_BYTES;
        if output.written() >= caught_up {
            return;
        }
        match shared.throttle.record(self.task_id, bytes, queued) {
            Slowdown::Block => flush_up_to(shared, caught_up),
            Slowdown::EndTurn => self.worker.slot().interrupt.raise(),
        }
        // Whichever worker gets the task next must first see that it is throttled.
        shared.alert();
    }
}
