//! How workers and the monitor go to sleep, and how they are woken.
//!
//! One idle worker polls: it waits in the poller `P` until the first deadline, or until it is interrupted. The others
//! sleep until they are woken, or retire if nobody wakes them. Whenever no worker is awake, one is polling, with a
//! deadline no later than any timer, or else is in the one call that the whole run waits for.
//!
//! Queueing a task wakes nobody, since the task's own worker is awake. Only the monitor wakes further workers.

use std::sync::Arc;
use std::time::Duration;

use super::timers::NEVER;
use crate::sync::{Condvar, Mutex};
use crate::task::record::RegistryEntry;

/// What any thread may leave for a worker to act on.
pub(crate) enum Notice {
    /// The task's future should be polled.
    Wake(RegistryEntry),
    /// The checkpoint that these tasks wait for has been committed.
    WakeAll(Vec<RegistryEntry>),
    /// The store of a durable run has messages.
    Messages,
    /// The task should be cancelled, if the one at that entry still has this id.
    Cancel(RegistryEntry, i64),
    /// Output has been written that a held task may be waiting for.
    OutputMoved,
    /// The worker that polls must look at its deadline again.
    CheckPlanned,
    /// The host's queue has requests.
    HostRequest,
}

/// What could still wake a task while no task runs.
pub(crate) struct PendingWork {
    pub(crate) deadline: u64,
    /// Whether something other than a task or a timer may yet make a task ready, such as a socket or a host.
    pub(crate) expects_event: bool,
}

pub(crate) enum IdleAction<P> {
    LookAgain,
    /// The worker must wait in the poller until this deadline, and then call [`Idle::end_polling`].
    Poll(P, u64),
    /// Nothing runs, and nothing ever will.
    Stalled,
    /// Nobody has woken the worker, and nobody can any more.
    Retire,
    Over,
}

pub(crate) struct Idle<P> {
    state: Mutex<State<P>>,
    monitor: Condvar,
    wake_poller: Box<dyn Fn() + Send + Sync>,
}

struct State<P> {
    /// A worker counts as awake from the moment that it is woken.
    awake: usize,
    /// The latest sleeper is woken first, so that those which are not needed sleep long enough to retire.
    sleepers: Vec<Arc<Condvar>>,
    poller: Option<P>,
    /// The deadline of the worker that polls, until that worker has been interrupted.
    polling_until: Option<u64>,
    notices: Vec<Notice>,
    /// Some worker has run since the monitor last looked.
    was_active: bool,
    is_monitor_asleep: bool,
    is_over: bool,
}

impl<P> Idle<P> {
    pub(crate) fn new(poller: P, wake_poller: Box<dyn Fn() + Send + Sync>) -> Idle<P> {
        let state = State {
            awake: 0,
            sleepers: Vec::new(),
            poller: Some(poller),
            polling_until: None,
            notices: Vec::new(),
            was_active: false,
            is_monitor_asleep: false,
            is_over: false,
        };
        Idle { state: Mutex::new(state), monitor: Condvar::default(), wake_poller }
    }

    /// Counts a new worker, which is awake.
    pub(crate) fn add_worker(&self) {
        self.count_awake(&mut self.state.lock());
    }

    fn count_awake(&self, state: &mut State<P>) {
        state.awake += 1;
        if std::mem::take(&mut state.is_monitor_asleep) {
            self.monitor.notify_one();
        }
    }

    fn interrupt_polling(&self, state: &mut State<P>) -> bool {
        let is_polling = state.polling_until.take().is_some();
        if is_polling {
            (self.wake_poller)();
        }
        is_polling
    }

    /// Finds what a worker with an empty queue is to do, and may put it to sleep first. `pending_work` is called under the
    /// lock, so it sees all that idle workers have done. A sleeper retires after `linger`.
    pub(crate) fn wait_for_work(
        &self,
        pending_work: impl FnOnce() -> PendingWork,
        linger: Option<Duration>,
    ) -> IdleAction<P> {
        let mut state = self.state.lock();
        let PendingWork { deadline, expects_event } = pending_work();
        if state.is_over {
            return IdleAction::Over;
        } else if !state.notices.is_empty() {
            return IdleAction::LookAgain;
        } else if state.awake == 1 && deadline == NEVER && !expects_event {
            return IdleAction::Stalled;
        }
        state.awake -= 1;
        state.was_active = true;
        if let Some(poller) = state.poller.take() {
            state.polling_until = Some(deadline);
            return IdleAction::Poll(poller, deadline);
        }
        if state.polling_until.is_some_and(|until| deadline < until) {
            self.interrupt_polling(&mut state);
        }
        let condvar = Arc::new(Condvar::default());
        state.sleepers.push(condvar.clone());
        let mut is_due = false;
        while let Some(position) = state.sleepers.iter().rposition(|other| Arc::ptr_eq(other, &condvar)) {
            if state.is_over {
                return IdleAction::Over;
            } else if is_due {
                state.sleepers.remove(position);
                return IdleAction::Retire;
            }
            match linger {
                Some(linger) => is_due = condvar.wait_for(&mut state, linger).timed_out(),
                None => condvar.wait(&mut state),
            }
        }
        IdleAction::LookAgain
    }

    /// Counts the last worker that is awake as idle until [`Idle::end_call`], and returns what `take_call` gives it to do
    /// meanwhile. That is called under the lock, so it sees all that idle workers have done.
    pub(crate) fn begin_call<C>(&self, take_call: impl FnOnce() -> Option<C>) -> Option<C> {
        let mut state = self.state.lock();
        if state.awake > 1 || state.is_over || !state.notices.is_empty() {
            return None;
        }
        let call = take_call()?;
        state.awake = 0;
        state.was_active = true;
        Some(call)
    }

    pub(crate) fn end_call(&self) {
        self.count_awake(&mut self.state.lock());
    }

    pub(crate) fn end_polling(&self, poller: P) {
        let mut state = self.state.lock();
        state.poller = Some(poller);
        state.polling_until = None;
        self.count_awake(&mut state);
    }

    /// Lends the poller to a worker that stays awake, unless another has it.
    pub(crate) fn with_poller<T>(&self, poll: impl FnOnce(&mut P) -> T) -> Option<T> {
        let mut poller = self.state.lock().poller.take()?;
        let result = poll(&mut poller);
        self.state.lock().poller = Some(poller);
        Some(result)
    }

    pub(crate) fn is_polling(&self) -> bool {
        self.state.lock().poller.is_none()
    }

    /// Wakes an idle worker, and returns whether there was one.
    pub(crate) fn wake_one(&self) -> bool {
        let mut state = self.state.lock();
        let Some(sleeper) = state.sleepers.pop() else { return self.interrupt_polling(&mut state) };
        self.count_awake(&mut state);
        sleeper.notify_one();
        true
    }

    pub(crate) fn post(&self, notice: Notice) {
        let mut state = self.state.lock();
        state.notices.push(notice);
        self.interrupt_polling(&mut state);
    }

    pub(crate) fn has_notices(&self) -> bool {
        !self.state.lock().notices.is_empty()
    }

    pub(crate) fn take_notices(&self) -> Vec<Notice> {
        std::mem::take(&mut self.state.lock().notices)
    }

    /// Holds the monitor for one period, and before that for as long as every worker is idle, unless `is_needed`.
    /// Returns whether the run goes on.
    pub(crate) fn pace_monitor(&self, period: Duration, is_needed: impl FnOnce() -> bool) -> bool {
        let mut state = self.state.lock();
        state.is_monitor_asleep = state.awake == 0 && !state.was_active && !is_needed();
        while state.is_monitor_asleep && !state.is_over {
            self.monitor.wait(&mut state);
        }
        if !state.is_over {
            self.monitor.wait_for(&mut state, period);
        }
        state.was_active = false;
        !state.is_over
    }

    pub(crate) fn shut_down(&self) {
        let mut state = self.state.lock();
        state.is_over = true;
        self.interrupt_polling(&mut state);
        for sleeper in &state.sleepers {
            sleeper.notify_one();
        }
        self.monitor.notify_one();
    }
}
