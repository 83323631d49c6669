//! A worker's side of setting tasks aside and taking them back: [`deferral`](super::deferral) for long computations,
//! and [`backpressure`](super::backpressure) for tasks that print. While neither applies, no task comes by here.

use std::sync::atomic::Ordering::Relaxed;

use super::deferral::Lane;
use super::slot::WorkerSlot;
use super::worker::Worker;
use crate::sync::Access;
use crate::task::Task;
use crate::task::record::Record;
use crate::value::Handle;

/// Such a task is never set aside, so that whoever cancelled it need not wait.
fn is_about_to_unwind(record: &Record) -> bool {
    record.lifecycle.is_cancelled() && record.nesting.shields == 0
}

impl Worker {
    /// Whether each task that leaves the queue must go through [`Worker::screen`].
    pub(super) fn must_screen(&self) -> bool {
        let deferred = &self.shared.deferred;
        deferred.may_defer(Lane::Urgent, self.stuck_at.len()) || deferred.is_any() || self.shared.throttle.is_any()
    }

    /// Looks at where the other workers are stuck, and queues the tasks that need not be kept aside any longer.
    pub(super) fn review_admission(&mut self) {
        let shared = &*self.shared;
        self.stuck_at.clear();
        self.stuck_at.extend(shared.slots().filter_map(|slot| slot.stuck_at()));
        if shared.throttle.is_any() {
            self.slot.extend(shared.throttle.release_written(shared.reporter.output.written()));
        }
        if shared.deferred.is_any() && shared.has_cancelled_queued_task.swap(false, Relaxed) {
            self.slot.extend(shared.deferred.take_if(|task| is_about_to_unwind(&task.lock())));
            // Other workers have seen no deferred task meanwhile.
            shared.alert();
        }
    }

    /// Queues one deferred task, if there is room for it.
    pub(super) fn admit_deferred(&self) {
        if self.shared.deferred.is_any()
            && let Some(task) = self.shared.deferred.admit(&self.stuck_at, self.shared.clock.now())
        {
            self.slot.push(task, Access::Shared);
        }
    }

    /// Moves the older half of another worker's queue to this one's, or aside. Tells whether that was anything.
    pub(super) fn steal_from(&self, victim: &WorkerSlot) -> bool {
        let mut stolen = victim.take_older_half();
        if stolen.is_empty() {
            return false;
        }
        self.slot.steals.increment();
        if victim.stuck_at().is_some() && self.shared.deferred.may_defer(Lane::Batch, self.stuck_at.len()) {
            stolen = stolen.into_iter().filter_map(|task| self.defer_if_crowded(task, Lane::Batch)).collect();
        }
        self.slot.extend(stolen);
        true
    }

    /// Gives the task back if it may run now, and otherwise sets it aside.
    pub(super) fn screen(&self, mut task: Handle<Task>) -> Option<Handle<Task>> {
        if self.shared.throttle.is_any() && !is_about_to_unwind(&task.lock()) {
            task = self.shared.throttle.hold(task)?;
        }
        self.defer_if_crowded(task, Lane::Urgent)
    }

    fn defer_if_crowded(&self, task: Handle<Task>, lane_if_new: Lane) -> Option<Handle<Task>> {
        let (deferred, record) = (&self.shared.deferred, task.lock());
        let state = record.state.as_ref().expect("a queued task has a state");
        let (point, is_new, is_exempt) = (state.resume_point(), state.layout().pc == 0, is_about_to_unwind(&record));
        drop(record);
        let is_of_batch = lane_if_new == Lane::Batch && is_new && !deferred.is_latecomer(point, task.id());
        let lane = if is_of_batch { Lane::Batch } else { Lane::Urgent };
        if is_exempt || deferred.has_room(point, lane, &self.stuck_at, 0) {
            return Some(task);
        }
        deferred.push(point, lane, task, self.shared.clock.now(), self.shared.spawned.0.load(Relaxed));
        None
    }

    /// Sees to it that a task which has just been cancelled while it was queued is not left aside.
    pub(super) fn recall_cancelled(&self, task: &Task) {
        let shared = &*self.shared;
        if shared.throttle.is_any()
            && let Some(held) = shared.throttle.release_task(task.id())
        {
            self.slot.push(held, Access::Shared);
        }
        if shared.deferred.is_any() && !shared.has_cancelled_queued_task.swap(true, Relaxed) {
            shared.alert();
        }
    }
}
