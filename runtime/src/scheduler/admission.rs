//! A worker's side of setting tasks aside and taking them back: [`deferral`](super::deferral) for long computations,
//! and [`backpressure`](super::backpressure) for tasks that print. While neither applies, no task comes by here.

use std::sync::atomic::Ordering::Relaxed;

use super::deferral::Lane;
use super::worker::Worker;
use crate::sync::Access;
use crate::task::Task;
use crate::value::Handle;

impl Worker {
    /// Whether each task that leaves the queue must go through [`Worker::screen`].
    pub(super) fn must_screen(&self) -> bool {
        let deferred = &self.shared.deferred;
        let is_crowded = !deferred.has_room(Lane::Unstarted, self.stuck_at.len());
        is_crowded || deferred.is_any_waiting() || self.shared.debtors.is_any()
    }

    /// Looks at where the other workers are stuck, and queues the tasks that need not be kept aside any longer.
    pub(super) fn review_admission(&mut self) {
        let shared = &*self.shared;
        self.stuck_at.clear();
        self.stuck_at.extend(shared.seats().filter_map(|seat| seat.stuck_at()));

        let mut returning = Vec::new();
        if shared.debtors.is_any() {
            returning = shared.debtors.release(shared.reporter.output.written());
        }
        if shared.deferred.is_any_waiting() && shared.has_cancelled_queued_task.swap(false, Relaxed) {
            returning.extend(shared.deferred.take_all());
        }
        for task in returning {
            self.seat.push(task, Access::Shared);
        }
    }

    /// Queues one deferred task, if there is room for it.
    pub(super) fn admit_deferred(&self) {
        if let Some(task) = self.shared.deferred.admit(self.stuck_at.len()) {
            self.seat.push(task, Access::Shared);
        }
    }

    /// Gives the task back if it may run now, and otherwise sets it aside.
    pub(super) fn screen(&self, mut task: Handle<Task>) -> Option<Handle<Task>> {
        let record = task.lock();
        let is_about_to_unwind = record.claim.is_cancelled() && record.depths.shields == 0;
        let layout = record.state.as_ref().expect("a queued task has a state").layout();
        drop(record);
        if is_about_to_unwind {
            return Some(task);
        }
        if self.shared.debtors.is_any() {
            task = self.shared.debtors.hold(task)?;
        }
        let lane = if layout.pc == 0 { Lane::Unstarted } else { Lane::Resuming };
        if self.shared.deferred.has_room(lane, self.stuck_at.len()) || !self.stuck_at.contains(&layout.number) {
            return Some(task);
        }
        self.shared.deferred.push(lane, task);
        None
    }

    /// Sees to it that a task which has just been cancelled while it was queued is not left aside.
    pub(super) fn recall_cancelled(&self, task: &Task) {
        let shared = &*self.shared;
        if shared.debtors.is_any()
            && let Some(held) = shared.debtors.forgive(task.id())
        {
            self.seat.push(held, Access::Shared);
        }
        if shared.deferred.is_any_waiting() && !shared.has_cancelled_queued_task.swap(true, Relaxed) {
            shared.alert();
        }
    }
}
