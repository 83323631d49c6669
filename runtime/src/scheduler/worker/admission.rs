//! A worker's side of setting tasks aside and taking them back: [`deferral`](crate::scheduler::shared::deferral) for long
//! computations, and [`backpressure`](crate::scheduler::shared::backpressure) for tasks that print. While neither
//! applies, no task passes through here.

use std::sync::atomic::Ordering::Relaxed;

use super::dispatcher::Dispatcher;
use crate::fiber::ResumePoint;
use crate::scheduler::shared::Shared;
use crate::scheduler::shared::deferral::Lane;
use crate::scheduler::shared::slot::WorkerSlot;
use crate::sync::Access;
use crate::task::Task;
use crate::task::record::Record;
use crate::value::Handle;

#[derive(Default)]
pub(super) struct Admission {
    /// For each pinned worker, where its turn went on from.
    pinned_at: Vec<ResumePoint>,
}

/// A task that is about to unwind is never set aside, so that whoever cancelled it need not wait.
fn is_about_to_unwind(record: &Record) -> bool {
    record.lifecycle.is_cancelled() && record.nesting.shields == 0
}

impl Admission {
    /// Whether the next task must come from [`Admission::pop_screened`].
    pub(super) fn must_screen(&self, shared: &Shared) -> bool {
        let has_tasks_set_aside = shared.deferred.is_any() || shared.throttle.is_any();
        has_tasks_set_aside || shared.deferred.may_defer(Lane::Urgent, self.pinned_at.len())
    }

    /// Looks at where the other workers are pinned, and queues the tasks that need not be kept aside any longer.
    pub(super) fn review(&mut self, worker: &Dispatcher) {
        let shared = &**worker.shared();
        let queue = &worker.slot().queue;
        self.pinned_at.clear();
        self.pinned_at.extend(shared.slots().filter_map(|slot| slot.pinned_at()));
        if shared.throttle.is_any() {
            queue.extend(shared.throttle.release_written(shared.reporter.output.written()));
        }
        if shared.deferred.is_any() && shared.has_cancelled_queued_task.swap(false, Relaxed) {
            queue.extend(shared.deferred.take_if(|task| is_about_to_unwind(&task.lock())));
            // Other workers have seen no deferred task meanwhile, so they must look again.
            shared.alert();
        }
    }

    /// Queues one deferred task if there is room for it. Then returns the first queued task that may run now, and sets
    /// those before it aside.
    pub(super) fn pop_screened(&self, worker: &Dispatcher) -> Option<Handle<Task>> {
        let shared = &**worker.shared();
        if shared.deferred.is_any()
            && let Some(task) = shared.deferred.admit(&self.pinned_at, shared.clock.now())
        {
            worker.queue(task, Access::Shared);
        }
        std::iter::from_fn(|| worker.slot().queue.pop(Access::Shared)).find_map(|task| self.screen(shared, task))
    }

    /// Moves the older half of another worker's queue to this one's, or aside. Returns whether that was anything.
    pub(super) fn steal_from(&self, worker: &Dispatcher, victim: &WorkerSlot) -> bool {
        let shared = &**worker.shared();
        let mut stolen = victim.queue.steal_older_half();
        if stolen.is_empty() {
            return false;
        }
        worker.slot().counters.steals.increment();
        if victim.pinned_at().is_some() && shared.deferred.may_defer(Lane::Batch, self.pinned_at.len()) {
            stolen = stolen.into_iter().filter_map(|task| self.defer_if_crowded(shared, task, Lane::Batch)).collect();
        }
        worker.slot().queue.extend(stolen);
        true
    }

    /// Returns the task if it may run now, and otherwise sets it aside.
    fn screen(&self, shared: &Shared, mut task: Handle<Task>) -> Option<Handle<Task>> {
        if shared.throttle.is_any() && !is_about_to_unwind(&task.lock()) {
            task = shared.throttle.hold(task)?;
        }
        self.defer_if_crowded(shared, task, Lane::Urgent)
    }

    fn defer_if_crowded(&self, shared: &Shared, task: Handle<Task>, lane_if_new: Lane) -> Option<Handle<Task>> {
        let record = task.lock();
        let state = record.state.as_ref().expect("a queued task has a state");
        let point = state.resume_point();
        let is_new = state.layout().pc == 0;
        let is_exempt = is_about_to_unwind(&record);
        drop(record);
        let is_of_batch = lane_if_new == Lane::Batch && is_new && !shared.deferred.is_latecomer(point, task.id());
        let lane = if is_of_batch { Lane::Batch } else { Lane::Urgent };
        if is_exempt || shared.deferred.has_room(point, lane, &self.pinned_at, 0) {
            return Some(task);
        }
        shared.deferred.push(point, lane, task, shared.clock.now(), shared.spawned.0.load(Relaxed));
        None
    }
}
