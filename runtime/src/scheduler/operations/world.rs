//! Time, chance and exit.

use super::switches::STEP_NS;
use crate::failure::Failure;
use crate::report::Stop;
use crate::scheduler::shared::ExitState;
use crate::scheduler::worker::Worker;

impl Worker {
    /// Nanoseconds since the run began. A look moves a virtual clock, so that a plain loop can wait for it.
    pub fn now_ns(&self) -> i64 {
        self.shared.clock.spend(STEP_NS);
        self.shared.clock.now() as i64
    }

    pub fn unix_ms(&self) -> i64 {
        self.shared.clock.spend(STEP_NS);
        self.shared.clock.unix_ms()
    }

    pub fn random(&mut self) -> u64 {
        self.rng.bits()
    }

    /// Ends the run at once. No `defer` may run, so this thread is left behind with the task's frames on its stack.
    ///
    /// A simulation needs its thread for the next run, and a run that is torn down must free those frames. So there
    /// the task is given a cancel to unwind with, which nobody sees: its output is dropped, and it never comes back
    /// from its next switch.
    pub fn exit(&mut self, status: u8) -> Failure {
        self.slot.other_stops.increment();
        self.observe_stop(Stop::Exited, None);
        self.shared.end(ExitState::Abandoned { status }, || {});
        while !self.is_simulated() && !self.shared.is_torn_down {
            std::thread::park();
        }
        self.shared.reporter.report_unhandled();
        _ = self.shared.reporter.output.seal();
        Failure::cancel()
    }
}
