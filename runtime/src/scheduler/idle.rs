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
pub(super) struct Address {
    pub(super) slot: u8,
    pub(super) entry: u32,
}

impl Address {
    pub(super) fn of(task: &Task) -> Address {
        let record = task.lock();
        Address { slot: record.slot, entry: record.entry }
    }
}

/// What any thread may leave for a worker to act on.
pub(super) enum Notice {
    /// The task's future should be polled.
    Wake(Address),
    /// The task should be cancelled, if the one at that address still has this id.
    Cancel(Address, i64),
    /// Output has been written that a held task may be waiting for.
    OutputMoved,
}

/// What could still wake a task while no task runs.
pub(super) struct Outlook {
    pub(super) deadline: u64,
    /// Whether a task waits for something other than tasks and timers: the outside world, or room to run.
    pub(super) expects_news: bool,
}

pub(super) enum Rest<P> {
    LookAgain,
    /// Wait in the poller until this deadline, and then call [`Idle::end_watch`].
    Watch(P, u64),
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
    stirred: bool,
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
            stirred: false,
            monitor_asleep: false,
            over: false,
        };
        Idle { state: Mutex::new(state), monitor: Condvar::default(), ring }
    }

    /// A new worker is awake.
    pub(super) fn arrive(&self) {
        self.count_awake(&mut self.state.lock());
    }

    fn count_awake(&self, state: &mut State<P>) {
        state.awake += 1;
        if std::mem::take(&mut state.monitor_asleep) {
            self.monitor.notify_one();
        }
    }

    fn ring_watch(&self, state: &mut State<P>) -> bool {
        state.watch.take().map(|_| (self.ring)()).is_some()
    }

    /// For a worker whose queue is empty. `outlook` is asked under the lock, so it sees all that resting workers did.
    /// A sleeper retires after `linger`.
    pub(super) fn rest(&self, outlook: impl FnOnce() -> Outlook, linger: Option<Duration>) -> Rest<P> {
        let mut state = self.state.lock();
        let Outlook { deadline, expects_news } = outlook();
        if state.over {
            return Rest::Over;
        } else if !state.notices.is_empty() {
            return Rest::LookAgain;
        } else if state.awake == 1 && deadline == NEVER && !expects_news {
            return Rest::Stalled;
        }
        state.awake -= 1;
        state.stirred = true;
        if let Some(poller) = state.poller.take() {
            state.watch = Some(deadline);
            return Rest::Watch(poller, deadline);
        }
        if state.watch.is_some_and(|watched| deadline < watched) {
            self.ring_watch(&mut state);
        }
        let bell = Arc::new(Condvar::default());
        state.sleepers.push(bell.clone());
        let mut is_due = false;
        while let Some(position) = state.sleepers.iter().rposition(|other| Arc::ptr_eq(other, &bell)) {
            if state.over {
                return Rest::Over;
            } else if is_due {
                state.sleepers.remove(position);
                return Rest::Retire;
            }
            match linger {
                Some(linger) => is_due = bell.wait_for(&mut state, linger).timed_out(),
                None => bell.wait(&mut state),
            }
        }
        Rest::LookAgain
    }

    pub(super) fn end_watch(&self, poller: P) {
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

    pub(super) fn is_watched(&self) -> bool {
        self.state.lock().poller.is_none()
    }

    /// Wakes a resting worker, and tells whether there was one.
    pub(super) fn call(&self) -> bool {
        let mut state = self.state.lock();
        let Some(sleeper) = state.sleepers.pop() else { return self.ring_watch(&mut state) };
        self.count_awake(&mut state);
        sleeper.notify_one();
        true
    }

    pub(super) fn post(&self, notice: Notice) {
        let mut state = self.state.lock();
        state.notices.push(notice);
        self.ring_watch(&mut state);
    }

    pub(super) fn take_notices(&self) -> Vec<Notice> {
        std::mem::take(&mut self.state.lock().notices)
    }

    /// Holds the monitor for one period, and before that for as long as nothing stirs. Tells whether the run goes on.
    pub(super) fn pace_monitor(&self, period: Duration) -> bool {
        let mut state = self.state.lock();
        state.monitor_asleep = state.awake == 0 && !state.stirred;
        while state.monitor_asleep && !state.over {
            self.monitor.wait(&mut state);
        }
        if !state.over {
            self.monitor.wait_for(&mut state, period);
        }
        state.stirred = false;
        !state.over
    }

    pub(super) fn shut_down(&self) {
        let mut state = self.state.lock();
        state.over = true;
        self.ring_watch(&mut state);
        for sleeper in &state.sleepers {
            sleeper.notify_one();
        }
        self.monitor.notify_one();
    }
}
