//! A mode for testing the VM, in which tasks change threads as often as they can.
//!
//! An ordinary run keeps a small script on one thread, where a missing lock or an unmarked value does no harm.

use std::thread;
use std::time::Duration;

use super::dispatcher::Dispatcher;
use crate::rng::Rng;
use crate::sync::spin_for;

/// A worker disturbs every one of its first so many turns, and after that one each millisecond. More would make
/// long scripts slow.
const DISTURBED_TURNS: u64 = 1000;

/// An idle worker needs about this long to wake up and steal.
const WAKE_UP_TIME: Duration = Duration::from_micros(50);

pub(super) struct Stress(Rng);

impl Stress {
    pub(super) fn new() -> Stress {
        Stress(Rng::unseeded())
    }

    /// Wakes another worker, and half of the time lets it take this one's tasks. Returns whether to do so again at the
    /// very next switch.
    pub(super) fn invite_thieves(&mut self, worker: &Dispatcher) -> bool {
        if !worker.slot().queue.is_empty() {
            worker.shared().idle.wake_one();
            if self.0.below(2) == 0 {
                thread::sleep(WAKE_UP_TIME);
            }
        }
        worker.slot().counters.switches.get() < DISTURBED_TURNS
    }

    /// Tries to steal for a moment before the worker goes idle, so that a task can start while the one that has woken
    /// it still runs. Returns whether an attempt succeeded.
    pub(super) fn spin_until(steal: impl Fn() -> bool) -> bool {
        spin_for(2 * WAKE_UP_TIME, steal)
    }
}
