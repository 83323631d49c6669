//! Output, time, chance and exit.

use crate::scheduler::shared::Finale;
use crate::scheduler::worker::Worker;

impl Worker {
    /// Writes a line to standard output, in one piece.
    pub fn print(&mut self, line: &[u8]) {
        self.shared.check_output(self.shared.reporter.output.write(line, b"\n"));
    }

    pub fn write(&mut self, text: &[u8]) {
        self.shared.check_output(self.shared.reporter.output.write(text, b""));
    }

    /// Writes a line to standard error, after all that has been written to standard output.
    pub fn eprint(&mut self, line: &[u8]) {
        self.shared.reporter.output.write_error(&[line, b"\n"].concat());
    }

    /// Nanoseconds since the run began.
    pub fn now_ns(&self) -> i64 {
        self.shared.clock.now() as i64
    }

    pub fn unix_ms(&self) -> i64 {
        self.shared.clock.unix_ms()
    }

    /// The one source of chance. It is SplitMix64, which is not fit for secrets.
    pub fn random(&mut self) -> u64 {
        self.random = self.random.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mix = |bits: u64, shift: u32, factor: u64| (bits ^ bits >> shift).wrapping_mul(factor);
        mix(mix(mix(self.random, 30, 0xbf58_476d_1ce4_e5b9), 27, 0x94d0_49bb_1331_11eb), 31, 1)
    }

    /// Ends the run at once. No `defer` may run, so this thread is left behind with the task's frames on its stack.
    pub fn exit(&mut self, status: u8) -> ! {
        self.shared.end(Finale::Abandoned { status }, || {});
        loop {
            std::thread::park();
        }
    }
}
