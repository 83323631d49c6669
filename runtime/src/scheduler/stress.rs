//! A mode for testing the VM, in which tasks change threads as often as they can.
//!
//! An ordinary run keeps a small script on one thread, where a missing lock or an unmarked value does no harm.

use std::thread;
use std::time::{Duration, Instant};

use super::worker::Worker;

/// A worker disturbs every one of its first so many turns, and after that one each millisecond. More would make
/// long scripts slow.
const DISTURBED_TURNS: u64 = 1000;

/// It is about what a resting worker needs to wake up and steal.
const PAUSE: Duration = Duration::from_micros(50);

impl Worker {
    /// Wakes another worker, and half of the time lets it take this one's tasks. Tells whether to do so again at the
    /// very next switch.
    pub(super) fn invite_thieves(&mut self) -> bool {
        if self.slot.waiting() > 0 {
            self.shared.idle.wake_one();
            if self.rng.below(2) == 0 {
                thread::sleep(PAUSE);
            }
        }
        self.slot.switches.get() < DISTURBED_TURNS
    }

    /// Watches the other queues for a moment before resting, so that a task can start while the one that has woken
    /// it still runs. Tells whether it has stolen any.
    pub(super) fn spin_for_work(&self) -> bool {
        let start = Instant::now();
        while start.elapsed() < 2 * PAUSE {
            if self.steal() {
                return true;
            }
            std::hint::spin_loop();
        }
        false
    }
}
