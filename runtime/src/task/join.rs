//! The end of a task, and the ways for others to learn of it: joining, watching and groups.

use std::mem::take;

use super::current::Progress;
use super::group::{End, EndKind, Milestone};
use super::host_wakers::wake_deferred;
use super::lifecycle::Awaits;
use super::mailbox::Waiter;
use super::record::{EndCallback, Group, Mailbox, RegistryEntry, Task, Wait, Watcher};
use super::schedule::{Executor, Schedule};
use crate::failure::{Failure, Fallible};
use crate::report::Stop;
use crate::sync::Access;
use crate::value::{Handle, ShapeRef, SharedValue, Value};

/// What is left for the scheduler to do for a task that has ended.
pub(crate) struct Ended {
    pub(crate) stop: Stop,
    pub(crate) entry: RegistryEntry,
    /// Whether the task is still counted among those that keep the program alive.
    pub(crate) is_counted: bool,
    /// The function that must be given the task's outcome, if a host has called the task.
    pub(crate) callback: Option<EndCallback>,
}

/// Stores the outcome of a task, and tells all who wait for it.
#[inline]
pub(crate) fn end_task(task: &Task, outcome: Fallible<Value>, scheduler: &impl Schedule) -> Ended {
    let (kind, result, failure) = match outcome {
        Ok(value) => (EndKind::Returned, Some(SharedValue::new(value)), None),
        Err(failure) if failure.is_cancel() => (EndKind::Cancelled, None, None),
        Err(mut failure) => (EndKind::Failed, None, Some((failure.share(), failure))),
    };
    let mut record = task.lock();
    let end = End { kind, order: scheduler.next_end_number() };
    record.wait = Wait::Ended { kind, order: end.order };
    record.message = result;
    if let Some((summary, failure)) = failure {
        let label = record.label(task.id());
        let watchers = record.watchers.get_or_insert_default();
        watchers.unhandled = Some(scheduler.reporter().track(label, summary));
        watchers.failure = Some(failure);
    }
    let mut callback = None;
    if let Some(watchers) = &mut record.watchers {
        let list = take(&mut watchers.list);
        let latch = watchers.latch.clone();
        record.lifecycle.begin_ending();
        drop(record);
        for watcher in list {
            callback = notify(watcher, task, end, scheduler).or(callback);
        }
        if let Some(latch) = latch {
            latch.note_change();
            latch.close_with(scheduler);
        }
        record = task.lock();
    }
    record.lifecycle.end();
    let stop = match kind {
        EndKind::Returned => Stop::Returned,
        EndKind::Cancelled => Stop::Cancelled,
        EndKind::Failed => Stop::Failed,
    };
    Ended { stop, entry: record.entry(), is_counted: record.is_counted, callback }
}

/// A callback may take any time, and others spin while a task is ending. So a callback is returned, to be called later.
fn notify(watcher: Watcher, task: &Task, end: End, scheduler: &impl Schedule) -> Option<EndCallback> {
    match watcher {
        Watcher::Group(key, group) => {
            group.note_change();
            group.note_end(key, end, scheduler);
        }
        Watcher::Exits(exits, shape) => {
            let failure = (end.kind != EndKind::Returned).then(|| task.lock().failure(task.id()));
            let exit = exit_message(shape, task.id(), failure);
            exits.note_change();
            let sent = exits.lock().force(exit, scheduler);
            wake_deferred();
            // A closed mailbox has told nobody of the failure.
            if sent.is_ok() {
                task.lock().mark_handled();
            }
        }
        Watcher::Callback(callback) => return Some(callback),
    }
    None
}

/// Builds the library's `Exit { id: int, error: Option<Error> }`.
fn exit_message(shape: ShapeRef, id: i64, failure: Option<Failure>) -> SharedValue {
    let option = shape.field(1);
    let error = failure.map(|failure| Value::error(option.field(0), failure));
    let error = Value::aggregate(option, error.is_some().into(), error);
    SharedValue::new(Value::aggregate(shape, 0, [Value::scalar(shape.field(0), id as u64), error]))
}

impl Task {
    fn add_watcher(&self, watcher: Watcher, scheduler: &impl Schedule) {
        let mut record = self.lock_settled();
        let Some(end) = record.end() else { return record.watchers.get_or_insert_default().list.push(watcher) };
        drop(record);
        notify(watcher, self, end, scheduler);
    }

    /// Sends one value of the shape `exit`, which is that of `Exit`, when the task ends, even if the mailbox is full.
    pub fn watch(&self, worker: &mut impl Executor, exits: Handle<Mailbox>, exit: ShapeRef) {
        self.add_watcher(Watcher::Exits(exits, exit), worker.parts().1);
    }

    /// Has the task's worker pass its outcome to `callback`. The task must not have been queued yet.
    pub(crate) fn on_end(&self, callback: EndCallback) {
        self.lock().watchers.get_or_insert_default().list.push(Watcher::Callback(callback));
    }

    pub fn finish_join(worker: &mut impl Executor) -> Fallible<Progress<SharedValue>> {
        let (current, _) = worker.parts();
        let Wait::Join(key, task) = current.take_wait() else { unreachable!("a finish follows its own start") };
        if !current.wait_was_cancelled() {
            return task.outcome().map(Progress::Ready);
        }
        // A task that has ended has no latch, and so no entry to withdraw.
        if let Some(latch) = task.latch() {
            latch.lock().withdraw_receiver(key, current.task());
        }
        Err(current.unwind_wait())
    }
}

impl Handle<Task> {
    pub fn join(&self, worker: &mut impl Executor) -> Fallible<Progress<SharedValue>> {
        let (current, scheduler) = worker.parts();
        if let Some(latch) = self.latch() {
            if self.id() <= current.id() {
                scheduler.watch_for_cycles();
            }
            let mut contents = latch.lock();
            if !contents.is_closed() {
                current.check_cancel()?;
                let key = contents.add_receiver(Waiter { task: current.task().clone(), arm: 0 });
                return Ok(current.start_wait(Awaits::Task, Wait::Join(key, self.clone()), Access::Shared));
            }
        }
        self.outcome().map(Progress::Ready)
    }
}

impl Handle<Group> {
    pub fn add(&self, worker: &mut impl Executor, task: &Handle<Task>) {
        let (key, is_cancelling) = self.admit(task.clone(), task.id());
        task.add_watcher(Watcher::Group(key, self.clone()), worker.parts().1);
        if is_cancelling {
            task.cancel(worker);
        }
    }

    /// Returns a mailbox for the running task to wait in, which closes at the milestone.
    pub fn gate(&self, worker: &mut impl Executor, milestone: Milestone) -> Handle<Mailbox> {
        let Some((latch, oldest_id)) = self.latch(milestone) else {
            let passed = Mailbox::for_end();
            passed.close(worker);
            return passed;
        };
        let (current, scheduler) = worker.parts();
        if oldest_id <= current.id() {
            scheduler.watch_for_cycles();
        }
        latch
    }

    pub fn cancel(&self, worker: &mut impl Executor) {
        for task in self.begin_cancelling() {
            task.cancel(worker);
        }
    }
}
