//! The policy for file calls: how few threads can make them without any call being held up.
//!
//! Most file calls take less time than waking a thread does. So a *runner*, which is a thread that is making such calls
//! or spins for the next, takes them one after another. A call that is slow, or that stalls the queue, ends this for a
//! while, and each call then gets a thread of its own.

use std::time::Duration;

/// A call that takes longer is worth a thread of its own. Lower would take more calls that were only preempted for slow
/// ones, and higher would overlap fewer reads of a fast disk.
const SLOW_CALL: Duration = Duration::from_micros(100);

/// After a slow call, this many must be quick before calls share threads again.
const QUICK_CALLS_TO_SHARE: u32 = 8;

/// A further runner is woken once each has this much work queued, which is about what a wake-up costs.
const BACKLOG_PER_RUNNER: Duration = Duration::from_micros(15);

/// Each call moves the typical time this fraction of the way to its own.
const CALLS_AVERAGED: u32 = 16;

#[derive(Default)]
pub(super) struct Runners {
    count: usize,
    /// A stall starts a new generation. The runners of earlier ones may be blocked for good, and no longer count.
    generation: u64,
    /// A thread has been woken to become a runner, and has yet to look at the queue.
    is_one_waking: bool,
    quick_calls_owed: u32,
    /// A moving average of the times of quick calls.
    typical_call: Duration,
    /// Some queued call relies on a runner, since no thread was woken for it.
    is_relied_on: bool,
    /// A call has left the queue since the monitor last looked, or nothing relied on a runner then.
    has_moved: bool,
}

/// A thread's proof that it has been counted as a runner.
pub(super) struct Runner {
    generation: u64,
}

impl Runners {
    /// True while calls have been quick, so that they may wait for each other.
    pub(super) fn are_shared(&self) -> bool {
        self.quick_calls_owed == 0
    }

    /// True if calls have been quick, and the runners leave the worker a core. Either side may then spin for the other.
    pub(super) fn may_spin(&self, cores: impl FnOnce() -> usize) -> bool {
        self.are_shared() && self.count.max(1) < cores()
    }

    pub(super) fn are_relied_on(&self) -> bool {
        self.is_relied_on
    }

    /// Leaves the last of the `queued` calls to the runners, and returns whether to wake one more. One core is
    /// left to the worker.
    pub(super) fn admit(&mut self, queued: usize, cores: impl FnOnce() -> usize) -> bool {
        self.has_moved |= !std::mem::replace(&mut self.is_relied_on, true);
        let is_short = self.count == 0 || (self.has_backlog(queued) && self.count + 1 < cores());
        is_short && !std::mem::replace(&mut self.is_one_waking, true)
    }

    /// The first call in the queue does not count, since its runner may be on the way back from its last.
    fn has_backlog(&self, queued: usize) -> bool {
        self.typical_call.as_nanos() * (queued as u128 - 1) > BACKLOG_PER_RUNNER.as_nanos() * self.count as u128
    }

    /// Notes that a thread has looked at the queue, and has left so many calls in it.
    pub(super) fn note_look(&mut self, left: usize) {
        self.is_one_waking = false;
        self.has_moved = true;
        self.is_relied_on &= left > 0;
    }

    pub(super) fn join(&mut self, role: &mut Option<Runner>) {
        if role.as_ref().is_none_or(|runner| runner.generation != self.generation) {
            self.count += 1;
            *role = Some(Runner { generation: self.generation });
        }
    }

    pub(super) fn leave(&mut self, role: &mut Option<Runner>) {
        if role.take().is_some_and(|runner| runner.generation == self.generation) {
            self.count -= 1;
        }
    }

    /// Notes how long a file call took. Returns whether each queued call now needs a thread.
    pub(super) fn note_call(&mut self, time: Duration) -> bool {
        if time < SLOW_CALL {
            self.quick_calls_owed = self.quick_calls_owed.saturating_sub(1);
            self.typical_call = (self.typical_call * (CALLS_AVERAGED - 1) + time) / CALLS_AVERAGED;
            return false;
        }
        self.stop_sharing()
    }

    /// The monitor calls this once a period. Returns whether the queue has stalled, so that each call in it needs a thread.
    pub(super) fn check_for_stall(&mut self) -> bool {
        if std::mem::take(&mut self.has_moved) || !self.is_relied_on {
            return false;
        }
        self.generation += 1;
        self.count = 0;
        self.is_one_waking = false;
        self.stop_sharing()
    }

    fn stop_sharing(&mut self) -> bool {
        self.quick_calls_owed = QUICK_CALLS_TO_SHARE;
        std::mem::take(&mut self.is_relied_on)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns runners of which one is in a call, with the queue empty.
    fn one_in_a_call() -> (Runners, Option<Runner>) {
        let (mut runners, mut role) = (Runners::default(), None);
        assert!(runners.admit(1, || 2));
        runners.note_look(0);
        runners.join(&mut role);
        (runners, role)
    }

    #[test]
    fn only_a_long_queue_wakes_a_further_runner() {
        let (mut runners, _role) = one_in_a_call();
        runners.typical_call = BACKLOG_PER_RUNNER / 2;
        assert!(!runners.admit(2, || 8));
        assert!(!runners.admit(100, || 2));
        assert!(runners.admit(100, || 8));
        assert!(!runners.admit(101, || 8));
    }

    #[test]
    fn a_blocked_runner_stalls_the_queue_once() {
        let (mut runners, mut role) = one_in_a_call();
        assert!(!runners.admit(1, || 1));
        assert_eq!([(); 3].map(|()| runners.check_for_stall()), [false, true, false]);
        for _ in 0..QUICK_CALLS_TO_SHARE {
            assert!(!runners.are_shared());
            runners.note_call(Duration::ZERO);
        }
        assert!(runners.are_shared() && runners.admit(1, || 1));
        runners.leave(&mut role);
        assert_eq!(runners.count, 0);
    }

    #[test]
    fn a_slow_call_gives_the_queued_ones_threads() {
        let (mut runners, _role) = one_in_a_call();
        assert!(!runners.admit(1, || 1));
        assert!(runners.note_call(SLOW_CALL));
        assert!(!runners.are_shared());
    }
}
