//! How workers and the monitor go to sleep, and how they are woken.
//!
//! One resting worker keeps watch: it waits in the poller `P` until the first deadline, and a bell wakes it. The others
//! sleep until they are called. Whenever no worker is awake, one is on watch, with a deadline no later than any timer.
//!
//! Queueing a task wakes nobody, since its own worker is awake. Only the monitor calls for help.

use std::time::Duration;

use super::timers::NEVER;
use crate::sync::{Condvar, Mutex};

/// A task's place on a roll. A `Waker` holds this instead of the task, so any thread may have one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Address {
    pub(super) seat: u8,
    pub(super) slot: u32,
}

/// What could still wake a task while no task runs.
pub(super) struct Outlook {
    pub(super) deadline: u64,
    pub(super) any_futures: bool,
}

pub(super) enum Rest<P> {
    LookAgain,
    /// Wait in the poller until this deadline, and then call [`Idle::end_watch`].
    Watch(P, u64),
    /// Nothing runs, and nothing ever will.
    Stalled,
    Over,
}

pub(super) struct Idle<P> {
    state: Mutex<State<P>>,
    sleepers: Condvar,
    monitor: Condvar,
    ring: Box<dyn Fn() + Send + Sync>,
}

struct State<P> {
    /// A worker counts from the moment that it is called.
    awake: usize,
    sleeping: usize,
    unanswered_calls: usize,
    poller: Option<P>,
    /// The deadline of the worker on watch, until its bell has been rung.
    watch: Option<u64>,
    woken: Vec<Address>,
    /// Some worker has run since the monitor last looked.
    stirred: bool,
    monitor_asleep: bool,
    over: bool,
}

impl<P> Idle<P> {
    pub(super) fn new(poller: P, ring: Box<dyn Fn() + Send + Sync>) -> Idle<P> {
        let state = State {
            awake: 0,
            sleeping: 0,
            unanswered_calls: 0,
            poller: Some(poller),
            watch: None,
            woken: Vec::new(),
            stirred: false,
            monitor_asleep: false,
            over: false,
        };
        Idle { state: Mutex::new(state), sleepers: Condvar::default(), monitor: Condvar::default(), ring }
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
    pub(super) fn rest(&self, outlook: impl FnOnce() -> Outlook) -> Rest<P> {
        let mut state = self.state.lock();
        let Outlook { deadline, any_futures } = outlook();
        if state.over {
            return Rest::Over;
        } else if !state.woken.is_empty() {
            return Rest::LookAgain;
        } else if state.awake == 1 && deadline == NEVER && !any_futures {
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
        state.sleeping += 1;
        while state.unanswered_calls == 0 {
            if state.over {
                return Rest::Over;
            }
            self.sleepers.wait(&mut state);
        }
        state.unanswered_calls -= 1;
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
        if state.sleeping == 0 {
            return self.ring_watch(&mut state);
        }
        state.sleeping -= 1;
        state.unanswered_calls += 1;
        self.count_awake(&mut state);
        self.sleepers.notify_one();
        true
    }

    /// Leaves word, from any thread, that a task's future should be polled.
    pub(super) fn post(&self, address: Address) {
        let mut state = self.state.lock();
        state.woken.push(address);
        self.ring_watch(&mut state);
    }

    pub(super) fn take_woken(&self) -> Vec<Address> {
        std::mem::take(&mut self.state.lock().woken)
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
        self.sleepers.notify_all();
        self.monitor.notify_one();
    }
}
