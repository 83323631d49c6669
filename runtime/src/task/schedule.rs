//! What an operation on a task or a mailbox needs of the worker that runs it.

use std::sync::Arc;
use std::task::Waker;

use super::current::Current;
use super::host_wakers::wake_deferred;
use super::lifecycle::Notification;
use super::mailbox::Wake;
use super::record::{Record, Task, fill};
use crate::report::Reporter;
use crate::sync::{Access, Section};
use crate::value::Handle;

/// The scheduler's side of an operation.
pub trait Schedule: Wake<Task> {
    /// True while there is no simulation, timeline or store, and `main` is running. A lone worker can then skip all
    /// bookkeeping when a task pauses or wakes.
    fn is_quiet(&self) -> bool;

    fn notify(&self, task: &Handle<Task>, notification: Notification);

    fn cancel(&self, task: &Handle<Task>);

    /// Returns a guard that cancels the task when it is dropped, on any thread.
    fn cancel_on_drop(&self, task: &Task) -> Box<dyn Send>;

    /// Must follow every change to whether a task keeps the program alive, under the same hold of its lock.
    fn recount(&self, record: &mut Record);

    /// Returns the deadline, which is also the timer's key.
    fn start_timer(&self, ms: i64, task: &Handle<Task>) -> u64;

    /// Does the same for a timer that races with other arms, which a simulation may make late.
    fn start_timeout(&self, ms: i64, task: &Handle<Task>) -> u64;

    fn withdraw_timer(&self, deadline: u64, task: &Handle<Task>);

    fn waker(&self, task: &Task) -> Waker;

    /// Changes the number of tasks that wait for a future.
    fn count_futures(&self, change: i64);

    /// Has the pool's threads make the file call that a future has offered, if there is one.
    fn queue_offer(&self);

    /// Does the same for a task that is about to pause, unless the worker has no other task to run. The worker then
    /// decides after the pause.
    fn queue_offer_if_busy(&self);

    /// Notes a wait that could be part of a cycle: one for a mutex, or for the end of a task that is not younger.
    fn watch_for_cycles(&self);

    /// Counts a send, whether it waits or not.
    fn count_message(&self);

    /// Returns a number that rises with each task that ends.
    fn next_end_number(&self) -> i64;

    fn reporter(&self) -> &Arc<Reporter>;
}

/// A worker that is running a task.
pub trait Executor {
    type Scheduler: Schedule;

    fn parts(&mut self) -> (&mut Current, &Self::Scheduler);
}

/// Runs an operation, which is compiled twice: inline and without locks for a quiet worker that is the only one, and
/// out of line for any other.
#[inline(always)]
pub(crate) fn with_access<E: Executor, T>(worker: &mut E, operation: impl FnOnce(&mut E, Access<'_>) -> T) -> T {
    #[inline(never)]
    fn out_of_line(call: impl FnOnce()) {
        call();
    }
    if worker.parts().1.is_quiet()
        && let Some(section) = Section::enter()
    {
        return operation(worker, Access::Exclusive(&section));
    }
    std::hint::cold_path();
    // This path has its own places for the arguments and the result, so they stay in registers on the other path.
    let mut result = None;
    let place = &mut result;
    out_of_line(move || {
        fill(place, Some(operation(worker, Access::Shared)));
        wake_deferred();
    });
    result.expect("the operation has run")
}
