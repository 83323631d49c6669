//! The request that a worker's running task be preempted at its next tick.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A word that is zero, or all ones while it is raised, so that compiled code can merge it with its count of ticks.
///
/// Any thread may raise it, and each turn begins by clearing it. One that is raised for a turn that has just ended
/// only preempts the next task early.
#[derive(Default)]
#[repr(transparent)]
pub struct Interrupt(AtomicU64);

impl Interrupt {
    #[inline(always)]
    pub fn is_raised(&self) -> bool {
        self.0.load(Relaxed) != 0
    }

    pub(super) fn raise(&self) {
        self.0.store(u64::MAX, Relaxed);
    }

    #[inline(always)]
    pub(super) fn clear(&self) {
        self.0.store(0, Relaxed);
    }
}
