//! How a worker finds its next task, and how it waits if there is none.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::admission::Admission;
use super::dispatcher::Dispatcher;
use super::durable::checkpoint::safepoint;
use super::durable::delivery::deliver;
use super::stress::Stress;
use crate::io::Poller;
use crate::memory;
use crate::scheduler::shared::durable::Durable;
use crate::scheduler::shared::idle::IdleAction;
use crate::scheduler::shared::slot::WorkerSlot;
use crate::scheduler::shared::timers::NEVER;
use crate::scheduler::shared::{Mode, Shared, ending, watchdog};
use crate::sync::{Access, AdaptiveSpin, HandOffSpin};
use crate::task::{Schedule, Task};
use crate::value::Handle;

/// How fast a worker that has other work wakes sleepers. More would outrun their turns, and only make the queue
/// grow; fewer would leave a crowd of them late.
const TIMERS_PER_PERIOD: usize = 4096;

/// How long freed memory and an idle thread are kept. Longer saves taking them again, and holds more while idle.
const LINGER: Duration = Duration::from_secs(2);

/// A count of alerts that is never reached, so a worker that has seen it searches at every switch.
const ALWAYS_SEARCH: u64 = u64::MAX;

pub(super) struct RunLoop {
    /// While the count of alerts equals this, the next task is simply the head of the run queue.
    seen_alerts: u64,
    /// The count of alerts when the worker last handled timers and I/O.
    handled_alerts: u64,
    /// When to return unused memory to the system.
    trim_at: u64,
    is_spare: bool,
    /// Whether a checkpoint of a durable run would have to wait for this worker.
    is_in_world: bool,
    /// A host that has just been answered often calls again at once. Only a host's run has this.
    host_spin: Option<AdaptiveSpin>,
    /// The pool often makes a file call in less time than it takes to sleep and be woken.
    pool_spin: HandOffSpin,
    admission: Admission,
    stress: Option<Stress>,
}

/// Whether the worker has just collected the poller's events.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Polled {
    Yes,
    No,
}

impl RunLoop {
    pub(super) fn new(mode: Mode, is_spare: bool) -> RunLoop {
        RunLoop {
            seen_alerts: ALWAYS_SEARCH,
            handled_alerts: ALWAYS_SEARCH,
            trim_at: NEVER,
            is_spare,
            is_in_world: false,
            host_spin: mode.is_hosted.then(AdaptiveSpin::default),
            pool_spin: HandOffSpin::default(),
            admission: Admission::default(),
            stress: mode.is_stressed.then(Stress::new),
        }
    }

    /// Returns the head of the run queue, unless [`RunLoop::search`] has to decide.
    #[inline(always)]
    pub(super) fn pop_if_undisturbed(&self, worker: &Dispatcher, access: Access<'_>) -> Option<Handle<Task>> {
        if self.is_undisturbed(worker) { worker.slot().queue.pop(access) } else { None }
    }

    /// Queues a task, and then does [`RunLoop::pop_if_undisturbed`].
    #[inline(always)]
    pub(super) fn rotate_if_undisturbed(
        &self,
        worker: &Dispatcher,
        task: Handle<Task>,
        access: Access<'_>,
    ) -> Option<Handle<Task>> {
        if self.is_undisturbed(worker) {
            return Some(worker.slot().queue.rotate(task, access));
        }
        worker.queue(task, access);
        None
    }

    #[inline(always)]
    fn is_undisturbed(&self, worker: &Dispatcher) -> bool {
        worker.shared().alerts() == self.seen_alerts
    }

    /// Makes the next switch go through a search.
    pub(super) fn disturb(&mut self) {
        self.seen_alerts = ALWAYS_SEARCH;
    }

    /// Returns `None` if the run is over, or if this worker has been idle for so long that it retires.
    pub(super) fn search(&mut self, worker: &Dispatcher) -> Option<Handle<Task>> {
        let shared = &**worker.shared();
        let is_stressed = self.stress.as_mut().is_some_and(|stress| stress.invite_thieves(worker));
        let mut polled = Polled::No;
        if shared.io.pool().has_offer() {
            answer_offer(worker);
        }
        loop {
            if let Some(durable) = &shared.durable {
                self.enter_world(durable);
            }
            if shared.alerts() != self.handled_alerts || worker.slot().queue.is_empty() {
                self.catch_up(worker, polled);
            }
            if let Some(durable) = &shared.durable {
                safepoint(worker, durable);
            }
            if shared.exit_state().is_some() {
                return None;
            }
            let must_screen = self.admission.must_screen(shared);
            self.seen_alerts = if must_screen || is_stressed { ALWAYS_SEARCH } else { self.handled_alerts };
            let next =
                if must_screen { self.admission.pop_screened(worker) } else { worker.slot().queue.pop(Access::Shared) };
            if next.is_some() {
                self.plan_trim(shared);
                shared.plan_check();
                return next;
            }
            let has_stolen = self.steal(worker) || (is_stressed && Stress::spin_until(|| self.steal(worker)));
            let must_look_again = has_stolen || self.is_alerted_soon(shared);
            polled = if must_look_again { Polled::No } else { self.wait_for_work(worker)? };
        }
    }

    /// Returns the task that has just paused for a checkpoint, unless another worker has stolen it.
    pub(super) fn go_on_after_safepoint(&mut self, worker: &Dispatcher) -> Option<Handle<Task>> {
        let shared = worker.shared();
        let (Some(task), Some(durable)) = (worker.slot().queue.pop_last(), &shared.durable) else {
            return self.search(worker);
        };
        safepoint(worker, durable);
        shared.exit_state().is_none().then_some(task)
    }

    fn enter_world(&mut self, durable: &Durable) {
        if !std::mem::replace(&mut self.is_in_world, true) {
            durable.world.enter();
        }
    }

    /// While a task waits for a future, a worker spins only for the pool, since only the poller would show that a socket
    /// is ready.
    fn is_alerted_soon(&mut self, shared: &Shared) -> bool {
        let handled = self.handled_alerts;
        let is_alerted = || shared.alerts() != handled;
        if is_alerted() {
            true
        } else if shared.has_futures() {
            let pool = shared.io.pool();
            pool.expects_result() && self.pool_spin.until(|| is_alerted() || !pool.expects_result())
        } else {
            self.host_spin.as_mut().is_some_and(|spin| spin.until(is_alerted))
        }
    }

    /// Does what has become due while the worker ran tasks or was idle.
    fn catch_up(&mut self, worker: &Dispatcher, polled: Polled) {
        let shared = &**worker.shared();
        let before = std::mem::replace(&mut self.handled_alerts, shared.alerts());
        let periods = self.handled_alerts.wrapping_sub(before).max(1) as usize;
        // A spare thread may not be needed again, and many of them could each keep a deep recursion's pages.
        if worker.slot().clear_pinned() && self.is_spare {
            memory::release_unused_stack();
        }
        if self.trim_at != NEVER && self.trim_at <= shared.clock.now() {
            self.trim(shared);
        }
        watchdog::check_if_due(shared);
        self.admission.review(worker);
        self.handle_events(worker, polled, periods.saturating_mul(TIMERS_PER_PERIOD));
    }

    /// Handles all that is not in this worker's queue: timers, I/O, notices, the tasks of pinned workers, and the end.
    pub(super) fn handle_events(&self, worker: &Dispatcher, polled: Polled, most_timers: usize) {
        let shared = &**worker.shared();
        if let Some(durable) = &shared.durable {
            deliver(worker, durable);
        }
        if shared.timers.0.earliest() != NEVER {
            shared.timers.0.fire_some(shared.clock.now(), most_timers, worker);
        }
        if shared.has_futures() && polled == Polled::No && !shared.io.sources().is_empty() {
            for waker in shared.idle.with_poller(|poller| poller.wait(Some(Duration::ZERO))).unwrap_or_default() {
                waker.wake();
            }
        }
        for notice in shared.idle.take_notices() {
            worker.act_on(notice);
        }
        for victim in victims(worker).filter(|slot| slot.pinned_at().is_some()) {
            self.admission.steal_from(worker, victim);
        }
        ending::end_if_inactive(shared, |task| worker.cancel(task));
    }

    /// Returns whether it has taken any task from another worker.
    fn steal(&self, worker: &Dispatcher) -> bool {
        let is_oversubscribed = worker.shared().is_oversubscribed.load(Relaxed);
        !is_oversubscribed && victims(worker).any(|victim| self.admission.steal_from(worker, victim))
    }

    /// Returns `None` if the run is over or the worker retires.
    pub(super) fn wait_for_work(&mut self, worker: &Dispatcher) -> Option<Polled> {
        let shared = &**worker.shared();
        if let Some(durable) = shared.durable.as_ref().filter(|_| std::mem::take(&mut self.is_in_world)) {
            shared.inboxes.review();
            durable.world.leave();
        }
        worker.slot().is_idle.store(true, Relaxed);
        let polled = match shared.idle.wait_for_work(|| shared.pending_work(), Some(LINGER)) {
            IdleAction::Over => return None,
            IdleAction::Retire => {
                self.trim(shared);
                return None;
            }
            IdleAction::LookAgain => Polled::No,
            // After `main`, a stall means that no task is counted, which `end_if_inactive` is about to find.
            IdleAction::Stalled if shared.has_main_returned() => Polled::No,
            IdleAction::Stalled if shared.mode.is_hosted => {
                shared.host_queue.note_stall();
                Polled::No
            }
            IdleAction::Stalled => {
                ending::deadlock(shared, "every task waits, and nothing is left to wake one");
                Polled::No
            }
            IdleAction::Poll(poller, deadline) => {
                poll_until(shared, poller, deadline.min(self.trim_at).min(shared.watchdog.due()));
                Polled::Yes
            }
        };
        worker.slot().is_idle.store(false, Relaxed);
        Some(polled)
    }

    /// A task is about to run, and may leave memory to return.
    fn plan_trim(&mut self, shared: &Shared) {
        if self.trim_at == NEVER {
            self.trim_at = shared.clock.now() + LINGER.as_nanos() as u64;
        }
    }

    /// Returns the unused pages of the heap and of this thread's stack to the system.
    fn trim(&mut self, shared: &Shared) {
        self.trim_at = NEVER;
        if let Some(process) = &shared.process {
            process.trim_heap();
        }
        memory::release_unused_stack();
    }
}

/// Makes the file call of the task that has just paused, if the run has nothing else to do however long that takes. This
/// saves a trip to another thread and back. Otherwise the pool gets the call.
fn answer_offer(worker: &Dispatcher) {
    let shared = &**worker.shared();
    let pool = shared.io.pool();
    let is_alone = || worker.slot().queue.is_empty() && shared.waits_only_for_pool();
    let Some(call) = shared.idle.begin_call(|| if is_alone() { pool.take_offer() } else { None }) else {
        return pool.queue_offer();
    };
    worker.slot().is_idle.store(true, Relaxed);
    let waker = call.make();
    shared.idle.end_call();
    worker.slot().is_idle.store(false, Relaxed);
    if let Some(waker) = waker {
        waker.wake();
    }
}

fn poll_until(shared: &Shared, mut poller: Poller, deadline: u64) {
    let timeout = (deadline != NEVER).then(|| Duration::from_nanos(deadline.saturating_sub(shared.clock.now())));
    let wakers = poller.wait(timeout);
    shared.idle.end_polling(poller);
    for waker in wakers {
        waker.wake();
    }
}

/// Returns the slots of the other workers that have tasks queued, starting from the next one.
fn victims(worker: &Dispatcher) -> impl Iterator<Item = &Arc<WorkerSlot>> {
    let own = usize::from(worker.index());
    let others = worker.shared().slots().skip(own + 1).chain(worker.shared().slots().take(own));
    others.filter(|slot| !slot.queue.is_empty())
}
