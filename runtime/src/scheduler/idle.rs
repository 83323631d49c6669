//! How workers and the monitor go to sleep, and how they are woken.
//!
//! One resting worker keeps watch: it waits in the poller `P` until the first deadline, and a bell wakes it. The others
//! sleep until they are called, or retire if nobody calls. Whenever no worker is awake, one is on watch, with a
//! deadline no later than any timer.
//!
//! Queueing a task wakes nobody, since its own worker is awake. Only the monitor calls for help.

use std::sync::Arc;
use std::time::Duration;

use super::timers::NEVER;
use crate::sync::{Condvar, Mutex};
use crate::task::Task;

/// A task's place on a roll. A `Waker` holds this instead of the task, so any thread may have one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TaskAddress {
    pub(super) slot: u8,
    pub(super) entry: u32,
}

impl TaskAddress {
    pub(super) fn of(task: &Task) -> TaskAddress {
        let record = task.lock();
        TaskAddress { slot: record.slot, entry: record.entry }
    }
}

/// What any thread may leave for a worker to act on.
pub(super) enum Notice {
    /// The task's future should be polled.
    Wake(TaskAddress),
    /// The task should be cancelled, if the one at that address still has this id.
    Cancel(TaskAddress, i64),
    /// Output has been written that a held task may be waiting for.
    OutputMoved,
}

/// What could still wake a task while no task runs.
pub(super) struct PendingWork {
    pub(super) deadline: u64,
    /// Whether a task waits for something other than tasks and timers: the outside world, or room to run.
    pub(super) expects_event: bool,
}

pub(super) enum IdleAction<P> {
    LookAgain,
    /// Wait in the poller until this deadline, and then call [`Idle::end_polling`].
    Poll(P, u64),
    /// Nothing runs, and nothing ever will.
    Stalled,
    /// Nobody has called the worker, and nobody can any more.
    Retire,
    Over,
}

pub(super) struct Idle<P> {
    state: Mutex<State<P>>,
    monitor: Condvar,
    ring: Box<dyn Fn() + Send + Sync>,
}

struct State<P> {
    /// A worker counts from the moment that it is called.
    awake: usize,
    /// The latest is called first, so that those which are not needed sleep long enough to retire.
    sleepers: Vec<Arc<Condvar>>,
    poller: Option<P>,
    /// The deadline of the worker on watch, until its bell has been rung.
    watch: Option<u64>,
    notices: Vec<Notice>,
    /// Some worker has run since the monitor last looked.
    was_active: bool,
    monitor_asleep: bool,
    over: bool,
}

impl<P> Idle<P> {
    pub(super) fn new(poller: P, ring: Box<dyn Fn() + Send + Sync>) -> Idle<P> {
        let state = State {
            awake: 0,
            sleepers: Vec::new(),
            poller: Some(poller),
            watch: None,
            notices: Vec::new(),
            was_active: false,
            monitor_asleep: false,
            over: false,
        };
        Idle { state: Mutex::new(state), monitor: Condvar::default(), ring }
    }

    /// A new worker is awake.
    pub(super) fn add_worker(&self) {
        self.count_awake(&mut self.state.lock());
    }

    fn count_awake(&self, state: &mut State<P>) {
        state.awake += 1;
        if std::mem::take(&mut state.monitor_asleep) {
            self.monitor.notify_one();
        }
    }

    fn interrupt_polling(&self, state: &mut State<P>) -> bool {
        state.watch.take().map(|_| (self.ring)()).is_some()
    }

    /// For a worker whose queue is empty. `pending_work` is asked under the lock, so it sees all that resting workers did.
    /// A sleeper retires after `linger`.
    pub(super) fn wait_for_work(
        &self,
        pending_work: impl FnOnce() -> PendingWork,
        linger: Option<Duration>,
    ) -> IdleAction<P> {
        let mut state = self.state.lock();
        let PendingWork { deadline, expects_event } = pending_work();
        if state.over {
            return IdleAction::Over;
        } else if !state.notices.is_empty() {
            return IdleAction::LookAgain;
        } else if state.awake == 1 && deadline == NEVER && !expects_event {
            return IdleAction::Stalled;
        }
        state.awake -= 1;
        state.was_active = true;
        if let Some(poller) = state.poller.take() {
            state.watch = Some(deadline);
            return IdleAction::Poll(poller, deadline);
        }
        if state.watch.is_some_and(|watched| deadline < watched) {
            self.interrupt_polling(&mut state);
        }
        let bell = Arc::new(Condvar::default());
        state.sleepers.push(bell.clone());
        let mut is_due = false;
        while let Some(position) = state.sleepers.iter().rposition(|other| Arc::ptr_eq(other, &bell)) {
            if state.over {
                return IdleAction::Over;
            } else if is_due {
                state.sleepers.remove(position);
                return IdleAction::Retire;
            }
            match linger {
                Some(linger) => is_due = bell.wait_for(&mut state, linger).timed_out(),
                None => bell.wait(&mut state),
            }
        }
        IdleAction::LookAgain
    }

    pub(super) fn end_polling(&self, poller: P) {
        let mut state = self.state.lock();
        (state.poller, state.watch) = (Some(poller), None);
        self.count_awake(&mut state);
    }

    /// Lends the poller to a worker that stays awake, unless another has it.
    pub(super) fn with_poller<T>(&self, glance: impl FnOnce(&mut P) -> T) -> Option<T> {
        let mut poller = self.state.lock().poller.take()?;
        let result = glance(&mut poller);
        self.state.lock().poller = Some(poller);
        Some(result)
    }

    pub(super) fn is_polling(&self) -> bool {
        self.state.lock().poller.is_none()
    }

    /// Wakes a resting worker, and tells whether there was one.
    pub(super) fn wake_one(&self) -> bool {
        let mut state = self.state.lock();
        let Some(sleeper) = state.sleepers.pop() else { return self.interrupt_polling(&mut state) };
        self.count_awake(&mut state);
        sleeper.notify_one();
        true
    }

    pub(super) fn post(&self, notice: Notice) {
        let mut state = self.state.lock();
        state.notices.push(notice);
        self.interrupt_polling(&mut state);
    }

    pub(super) fn take_notices(&self) -> Vec<Notice> {
        std::mem::take(&mut self.state.lock().notices)
    }

    /// Holds the monitor for one period, and before that for as long as nothing stirs. Tells whether the run goes on.
    pub(super) fn pace_monitor(&self, period: Duration) -> bool {
        let mut state = self.state.lock();
        state.monitor_asleep = state.awake == 0 && !state.was_active;
        while state.monitor_asleep && !state.over {
            self.monitor.wait(&mut state);
        }
        if !state.over {
            self.monitor.wait_for(&mut state, period);
        }
        state.was_active = false;
        !state.over
    }

    pub(super) fn shut_down(&self) {
        let mut state = self.state.lock();
        state.over = true;
        self.interrupt_polling(&mut state);
        for sleeper in &state.sleepers {
            sleeper.notify_one();
        }
        self.monitor.notify_one();
    }
}
