//! A short busy wait before a thread sleeps, for where another thread may answer within microseconds.

use std::time::{Duration, Instant};

/// This is about what it costs to sleep and be woken twice. Longer would catch slower answers, and waste more on those
/// that it misses.
const SPIN_TIME: Duration = Duration::from_micros(20);

/// After a spin has failed, this many waits do without one. The other thread may be slow, or have no core of its own.
const SKIPS_AFTER_FAILURE: u32 = 32;

/// Returns whether `is_ready` comes true within `limit`.
pub(crate) fn spin_for(limit: Duration, is_ready: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while start.elapsed() < limit {
        if is_ready() {
            return true;
        }
        std::hint::spin_loop();
    }
    false
}

#[derive(Clone, Copy, Default)]
pub struct AdaptiveSpin {
    skips_left: u32,
}

impl AdaptiveSpin {
    /// Returns whether `is_ready` has come true. If it has not, the caller should sleep.
    pub fn until(&mut self, is_ready: impl Fn() -> bool) -> bool {
        if self.skips_left > 0 {
            self.skips_left -= 1;
            return false;
        }
        if spin_for(SPIN_TIME, is_ready) {
            return true;
        }
        self.skips_left = SKIPS_AFTER_FAILURE;
        false
    }
}

/// A spin for two threads that hand work back and forth. Each must outlast the other's wake-up, or they would never both
/// be awake. Longer would waste more where they have only one core between them.
const HAND_OFF_TIME: Duration = Duration::from_micros(100);

/// The waits that do without a spin double with each failure in a row, up to this many.
const MOST_SKIPS: u32 = 1024;

#[derive(Default)]
pub(crate) struct HandOffSpin {
    skips_left: u32,
    skips_after_failure: u32,
}

impl HandOffSpin {
    /// Returns whether `is_ready` has come true. If it has not, the caller should sleep.
    pub(crate) fn until(&mut self, is_ready: impl Fn() -> bool) -> bool {
        if self.skips_left > 0 {
            self.skips_left -= 1;
            return false;
        }
        if spin_for(HAND_OFF_TIME, is_ready) {
            self.skips_after_failure /= 2;
            return true;
        }
        self.skips_left = self.skips_after_failure;
        self.skips_after_failure = (2 * self.skips_after_failure + 1).min(MOST_SKIPS);
        false
    }
}
