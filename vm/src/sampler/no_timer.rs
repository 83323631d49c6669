//! What takes the place of `timer.rs` on a system that cannot be sampled. No sampler starts there.

use std::io;
use std::time::Duration;

use super::walk::Registers;

pub(super) fn install() -> io::Result<()> {
    Err(io::Error::other("that needs Linux on x86-64"))
}

pub(super) fn with_timer(_: &dyn Fn(&Registers), work: impl FnOnce()) -> bool {
    work();
    false
}

pub(super) fn thread_time() -> Duration {
    Duration::ZERO
}

/// Returns zero, since nothing is measured.
pub fn process_time() -> Duration {
    Duration::ZERO
}
