//! When a durable run takes its next checkpoint.

use std::mem::take;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::*};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::task::record::RegistryEntry;

/// A busy run takes a checkpoint this often: the work that a crash loses, against the cost of saving.
const PERIOD: Duration = Duration::from_millis(100);

/// A checkpoint that no task waits for comes no sooner than this many times the pause that the last one has caused.
const PAUSES_BETWEEN: u32 = 9;

/// How often a thread that waits for the committer looks whether the run is over.
pub(crate) const PATIENCE: Duration = Duration::from_millis(5);

#[derive(Default)]
pub(crate) struct Pacing {
    state: Mutex<State>,
    on_commit: Condvar,
    /// The next worker that is between two turns takes a checkpoint, as soon as the committer is free.
    is_due: AtomicBool,
    /// Something has happened since the last checkpoint.
    has_work: AtomicBool,
    /// The number of the latest checkpoint that is on the disk.
    committed: AtomicU64,
}

#[derive(Default)]
struct State {
    /// The number of the latest checkpoint that has been taken.
    taken: u64,
    settled: u64,
    waiters: Vec<RegistryEntry>,
    /// When the latest checkpoint had been taken, and how long that took.
    last: Option<(Instant, Duration)>,
    /// The process is about to die, so no task runs after the checkpoint with this number.
    stops_at: Option<u64>,
}

/// What the monitor has seen of the workers in one period.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Activity {
    Idle,
    Busy,
}

impl Pacing {
    #[inline]
    pub(crate) fn is_due(&self) -> bool {
        self.is_due.load(Relaxed)
    }

    pub(crate) fn make_due(&self) {
        self.is_due.store(true, Relaxed);
    }

    pub(crate) fn note_work(&self) {
        self.has_work.store(true, Relaxed);
    }

    pub(crate) fn has_work(&self) -> bool {
        self.has_work.load(Relaxed)
    }

    pub(crate) fn committed(&self) -> u64 {
        self.committed.load(Acquire)
    }

    pub(crate) fn start_after(&self, sequence: u64) {
        *self.state.lock() = State { taken: sequence, ..State::default() };
        self.committed.store(sequence, Release);
    }

    /// Adds a waiter, and returns the number of the checkpoint that will hold its present state.
    pub(crate) fn request(&self, waiter: RegistryEntry) -> u64 {
        let mut state = self.state.lock();
        state.waiters.push(waiter);
        state.taken + 1
    }

    /// Whether a worker should take a checkpoint now. One that has other tasks to run lets more of them join first.
    pub(crate) fn is_wanted(&self, has_other_tasks: bool) -> bool {
        if has_other_tasks && !self.is_due() {
            return false;
        }
        let state = self.state.lock();
        state.taken == self.committed() && (self.is_due() || !state.waiters.is_empty())
    }

    pub(crate) fn has_waiters(&self) -> bool {
        !self.state.lock().waiters.is_empty()
    }

    /// Does one period's work for the monitor, and returns whether a checkpoint has become due.
    pub(crate) fn tick(&self, activity: Activity, is_journal_full: bool) -> bool {
        let state = self.state.lock();
        let is_time = state.last.is_none_or(|(at, pause)| {
            let least = if activity == Activity::Busy { PERIOD } else { Duration::ZERO };
            at.elapsed() >= least.max(PAUSES_BETWEEN * pause)
        });
        let is_wanted = !state.waiters.is_empty() || (self.has_work() && is_time);
        (is_journal_full || (is_wanted && state.taken == self.committed())) && !self.is_due.swap(true, Relaxed)
    }

    /// Returns the number of the checkpoint that is being taken, and its waiters. No task is in a turn.
    pub(crate) fn begin(&self) -> (u64, Vec<RegistryEntry>) {
        let mut state = self.state.lock();
        self.is_due.store(false, Relaxed);
        self.has_work.store(false, Relaxed);
        state.taken += 1;
        (state.taken, take(&mut state.waiters))
    }

    /// Notes how long the tasks have stood still, and returns whether they may go on.
    pub(crate) fn end(&self, pause: Duration) -> bool {
        let mut state = self.state.lock();
        state.last = Some((Instant::now(), pause));
        state.stops_at != Some(state.taken)
    }

    pub(crate) fn note_commit(&self, sequence: u64) {
        let _state = self.state.lock();
        self.committed.store(sequence, Release);
        self.on_commit.notify_all();
    }

    /// Makes the next checkpoint due and the last, and returns its number.
    pub(crate) fn request_last(&self) -> u64 {
        let mut state = self.state.lock();
        self.make_due();
        let next = state.taken + 1;
        *state.stops_at.get_or_insert(next)
    }

    /// Notes that the committer has nothing left to do for a checkpoint.
    pub(crate) fn note_settled(&self, sequence: u64) {
        self.state.lock().settled = sequence;
        self.on_commit.notify_all();
    }

    /// Waits for the commit of the latest checkpoint that has been taken, unless `gives_up`.
    pub(crate) fn wait_for_commit(&self, gives_up: impl Fn() -> bool) {
        self.wait_while(|state| self.committed() < state.taken && !gives_up());
    }

    pub(crate) fn wait_until_settled(&self, sequence: u64, gives_up: impl Fn() -> bool) {
        self.wait_while(|state| state.settled < sequence && !gives_up());
    }

    fn wait_while(&self, test: impl Fn(&State) -> bool) {
        let mut state = self.state.lock();
        while test(&state) {
            self.on_commit.wait_for(&mut state, PATIENCE);
        }
    }
}
