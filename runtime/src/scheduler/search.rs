//! How a worker finds its next task when that is not simply the head of its queue, and how it rests if there is none.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::Duration;

use super::ending;
use super::idle::{IdleAction, Notice};
use super::slot::WorkerSlot;
use super::timers::NEVER;
use super::worker::Worker;
use crate::memory;
use crate::sync::Access;
use crate::task::Task;
use crate::task::lifecycle::Notification;
use crate::value::Handle;

/// How fast a worker that has other work wakes sleepers. More would outrun their turns, and only make the queue
/// grow; fewer would leave a crowd of them late.
const TIMERS_PER_PERIOD: usize = 4096;

/// How long freed memory and an idle thread are kept. Longer saves taking them again, and holds more while idle.
const LINGER: Duration = Duration::from_secs(2);

/// A count of alerts that is never reached, so a worker that has seen it searches at every switch.
pub(super) const ALWAYS_SEARCH: u64 = u64::MAX;

impl Worker {
    /// It gives `None` if the run is over, or if this worker has been idle for so long that it retires.
    #[inline(never)]
    pub(super) fn search(&mut self) -> Option<Handle<Task>> {
        let task = if self.is_simulated() { self.search_simulated() } else { self.search_queues() }?;
        if self.is_observed {
            self.seen_alerts = ALWAYS_SEARCH;
            self.observe_start(&task);
        }
        Some(task)
    }

    fn search_queues(&mut self) -> Option<Handle<Task>> {
        let is_stressed = self.shared.is_stressed && self.invite_thieves();
        let mut polled = false;
        loop {
            if self.shared.alerts() != self.attended_alerts || self.slot.waiting() == 0 {
                self.catch_up(polled);
            }
            if self.shared.exit_state().is_some() {
                return None;
            }
            let must_screen = self.must_screen();
            self.seen_alerts = if must_screen || is_stressed { ALWAYS_SEARCH } else { self.attended_alerts };
            if must_screen {
                self.admit_deferred();
            }
            while let Some(task) = self.slot.pop(Access::Shared) {
                if let Some(task) = if must_screen { self.screen(task) } else { Some(task) } {
                    self.plan_trim();
                    return Some(task);
                }
            }
            let has_more = self.steal() || (is_stressed && self.spin_for_work());
            polled = !has_more && self.shared.alerts() == self.attended_alerts && self.wait_for_work()?;
        }
    }

    /// Does what has become due while the worker ran tasks or rested.
    fn catch_up(&mut self, polled: bool) {
        let before = std::mem::replace(&mut self.attended_alerts, self.shared.alerts());
        let periods = self.attended_alerts.wrapping_sub(before).max(1) as usize;
        // A spare thread may not be needed again, and many of them could each keep a deep recursion's pages.
        if self.slot.clear_stuck() && self.is_spare {
            memory::release_unused_stack();
        }
        if self.trim_at != NEVER && self.trim_at <= self.shared.clock.now() {
            self.trim();
        }
        self.review_admission();
        self.attend(polled, periods.saturating_mul(TIMERS_PER_PERIOD));
    }

    /// Sees to all that is not in this worker's queue: timers, I/O, the tasks of stuck workers, and the end.
    pub(super) fn attend(&self, polled: bool, most_timers: usize) {
        let shared = &*self.shared;
        if shared.timers.0.earliest() != NEVER {
            shared.timers.0.fire_some(shared.clock.now(), most_timers, self);
        }
        if shared.has_futures() && !polled {
            let wakers = shared.idle.with_poller(|poller| poller.wait(Some(Duration::ZERO)));
            wakers.into_iter().flatten().for_each(Waker::wake);
        }
        for notice in shared.idle.take_notices() {
            self.act_on(notice);
        }
        for victim in self.others().filter(|slot| slot.stuck_at().is_some()) {
            self.steal_from(victim);
        }
        ending::end_if_inactive(shared, |task| self.request_cancel(task));
    }

    fn act_on(&self, notice: Notice) {
        match notice {
            Notice::Wake(address) => {
                if let Some(task) = self.shared.task_at(address) {
                    self.signal(&task, Notification::Waker);
                }
            }
            Notice::Cancel(address, id) => {
                if let Some(task) = self.shared.task_at(address).filter(|task| task.id() == id) {
                    self.request_cancel(&task);
                }
            }
            Notice::OutputMoved => {}
        }
    }

    /// Tells whether it has taken any task from another worker.
    pub(super) fn steal(&self) -> bool {
        !self.shared.is_oversubscribed.load(Relaxed) && self.others().any(|victim| self.steal_from(victim))
    }

    /// The other seats that have tasks waiting, from the next one round.
    fn others(&self) -> impl Iterator<Item = &Arc<WorkerSlot>> {
        let own = usize::from(self.index);
        self.shared.slots().skip(own + 1).chain(self.shared.slots().take(own)).filter(|slot| slot.waiting() > 0)
    }

    /// Tells whether it was in the poller, or gives `None` if the run is over or the worker retires.
    pub(super) fn wait_for_work(&mut self) -> Option<bool> {
        let shared = &*self.shared;
        self.slot.is_idle.store(true, Relaxed);
        let polled = match shared.idle.wait_for_work(|| shared.pending_work(), Some(LINGER)) {
            IdleAction::Over => return None,
            IdleAction::Retire => {
                self.trim();
                return None;
            }
            IdleAction::LookAgain => false,
            IdleAction::Stalled => {
                // After `main` a stall means that nothing is counted, which the next sweep finds.
                if !shared.main_returned.load(Relaxed) {
                    ending::deadlock(shared, "every task waits, and nothing is left to wake one");
                }
                false
            }
            IdleAction::Poll(mut poller, deadline) => {
                let deadline = deadline.min(self.trim_at);
                let left = || Duration::from_nanos(deadline.saturating_sub(shared.clock.now()));
                let wakers = poller.wait((deadline != NEVER).then(left));
                shared.idle.end_polling(poller);
                wakers.into_iter().for_each(Waker::wake);
                true
            }
        };
        self.slot.is_idle.store(false, Relaxed);
        Some(polled)
    }

    /// A task is about to run, and may leave memory to give back.
    fn plan_trim(&mut self) {
        if self.trim_at == NEVER {
            self.trim_at = self.shared.clock.now() + LINGER.as_nanos() as u64;
        }
    }

    /// Gives the pages of the heap and of this thread's stack that are not in use back to the system.
    fn trim(&mut self) {
        self.trim_at = NEVER;
        self.shared.program.trim_heap();
        memory::release_unused_stack();
    }
}
