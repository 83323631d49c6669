//! Writing to standard output and standard error.

use std::sync::atomic::Ordering::Relaxed;

use crate::io::{Destination, Queued};
use crate::scheduler::backpressure::{LEAD_BYTES, Slowdown};
use crate::scheduler::flusher::flush_soon;
use crate::scheduler::worker::Worker;

/// Each of these may leave `text` empty, so that a long one need not be copied.
impl Worker {
    /// Writes a line to standard output, in one piece.
    pub fn print(&mut self, text: &mut Vec<u8>) {
        self.output(Destination::Out, text, b"\n");
    }

    pub fn write(&mut self, text: &mut Vec<u8>) {
        self.output(Destination::Out, text, b"");
    }

    /// Writes a line to standard error, after all that has been written to standard output.
    pub fn eprint(&mut self, text: &mut Vec<u8>) {
        self.output(Destination::Error, text, b"\n");
    }

    /// Waits until the output so far has been written. Only the task that printed last waits for a stalled reader.
    pub fn flush_output(&mut self) {
        let (shared, output) = (&self.shared, &self.shared.reporter.output);
        let position = output.queued();
        if shared.last_printer.0.load(Relaxed) == self.task_id() {
            return shared.check_output(output.write_up_to(position));
        }
        self.start_writing(position);
        output.wait_unless_stalled(position);
    }

    #[inline]
    fn output(&mut self, destination: Destination, text: &mut Vec<u8>, ending: &[u8]) {
        let bytes = (text.len() + ending.len()) as u64;
        self.shared.last_printer.0.store(self.task_id(), Relaxed);
        let queued = self.shared.reporter.output.add(destination, text, ending);
        if queued.has_full_piece || destination == Destination::Error {
            self.start_writing(queued.position);
        }
        if queued.backlog > LEAD_BYTES && bytes > 0 && !self.shared.is_ordered {
            self.slow_down(bytes, queued);
        }
    }

    /// In a run whose order is fixed, no task can be held up alone, so there the worker waits for the reader.
    fn start_writing(&self, position: u64) {
        let (shared, output) = (&self.shared, &self.shared.reporter.output);
        if shared.is_ordered {
            return shared.check_output(output.write_up_to(position));
        }
        shared.check_output(output.write_what_fits());
        if output.is_unflushed() {
            flush_soon(shared);
        }
    }

    #[cold]
    fn slow_down(&mut self, bytes: u64, queued: Queued) {
        let (shared, output) = (&*self.shared, &self.shared.reporter.output);
        let caught_up = queued.position - LEAD_BYTES;
        if output.written() >= caught_up {
            return;
        }
        match shared.throttle.record(self.task_id(), bytes, queued) {
            Slowdown::Block => shared.check_output(output.write_up_to(caught_up)),
            Slowdown::EndTurn => self.slot.interrupt.raise(),
        }
        // Whichever worker gets the task next must first look at the debts.
        shared.alert();
    }
}
