//! The natives of `Task` and `Group`, and those by which the running task waits.

use kl_runtime::failure::Fallible;
use kl_runtime::scheduler::Worker;
use kl_runtime::task::{DecidedBy, Group, Mailbox, Milestone, Operation, Progress, Role, Select, Task, pause};
use kl_runtime::value::{Handle, SharedValue};

use crate::abi::{HandleType, NativeCall, natives};

/// The arms of the wait in `Task._ends_within`.
const ENDED: i64 = 0;
const LATE: i64 = 1;

/// Converts the chosen arm of `Task._ends_within` to its result. A cancel ends the wait, and stays pending.
fn has_ended(arm: Fallible<Progress<i64>>, worker: &mut Worker) -> Fallible<Progress<bool>> {
    match arm {
        Err(failure) if failure.is_cancel() => {
            worker.current().postpone_cancel();
            Ok(Progress::Ready(false))
        }
        arm => Ok(arm?.map(|arm| arm == ENDED)),
    }
}

fn finish_ends_within(worker: &mut Worker) -> Fallible<Progress<bool>> {
    has_ended(Select::finish_wait(worker), worker)
}

impl HandleType for Task {
    const NAME: &str = "Task";
}

impl HandleType for Group {
    const NAME: &str = "Group";
}

natives!(
    /// Only the interpreter calls this native, since compiled code does the same in line.
    #[native("yield_now", finish = pause::finish_yield, intrinsic = Yield)]
    fn yield_now() -> Progress<()> {
        Progress::Paused
    }

    #[native("sleep", finish = pause::finish_sleep)]
    fn sleep(worker: &mut Worker, ms: i64) -> Fallible<Progress<()>> {
        pause::sleep(worker, ms)
    }

    #[native("park", finish = pause::finish_park)]
    fn park(worker: &mut Worker) -> Fallible<Progress<()>> {
        pause::park(worker)
    }

    #[native("unwind_if_cancelled", finish = pause::finish_yield)]
    fn unwind_if_cancelled(worker: &mut Worker) -> Fallible<Progress<()>> {
        worker.current().check_cancel().map(Progress::Ready)
    }

    #[native("task_id", step = false)]
    fn task_id(worker: &mut Worker) -> i64 {
        worker.current().id()
    }

    #[native("Task.join", finish = Task::finish_join)]
    fn join(worker: &mut Worker, task: &Handle<Task>) -> Fallible<Progress<SharedValue>> {
        task.join(worker)
    }

    #[native("Task.resume", step = true)]
    fn resume(worker: &mut Worker, task: &Handle<Task>) {
        task.resume(worker);
    }

    #[native("Task.cancel", step = true)]
    fn cancel(worker: &mut Worker, task: &Handle<Task>) {
        task.cancel(worker);
    }

    #[native("Task.is_done", step = true)]
    fn is_done(task: &Handle<Task>) -> bool {
        task.is_done()
    }

    #[native("Task.id", step = false)]
    fn id(task: &Handle<Task>) -> i64 {
        task.id()
    }

    #[native("Task.background", step = true)]
    fn background(worker: &mut Worker, task: &Handle<Task>) {
        worker.leave_foreground(task, Role::Background);
    }

    #[native("Task._serves_requests", step = true)]
    fn serves_requests(worker: &mut Worker, task: &Handle<Task>) {
        worker.leave_foreground(task, Role::Handler);
    }

    #[native("Task._works_for_caller", step = true)]
    fn works_for_caller(worker: &mut Worker, task: &Handle<Task>) {
        worker.add_delegate(task);
    }

    #[native("forget_delegates", step = false)]
    fn forget_delegates(worker: &mut Worker) {
        worker.forget_delegates();
    }

    #[native("Task.watch", step = true)]
    fn watch(worker: &mut Worker, call: &NativeCall, task: &Handle<Task>, exits: &Handle<Mailbox>) {
        task.watch(worker, exits.clone(), call.parameters[1].argument(0));
    }

    #[native("Task._ends_within", finish = finish_ends_within)]
    fn ends_within(worker: &mut Worker, task: &Handle<Task>, ms: i64) -> Fallible<Progress<bool>> {
        let select = Select::empty();
        select.add(ENDED, Operation::Next, task.latch())?;
        select.add_sleep(LATE, ms)?;
        has_ended(select.wait(worker), worker)
    }

    #[native("Group._new")]
    fn new_group(any_end_decides: bool) -> Handle<Group> {
        Group::decided_by(if any_end_decides { DecidedBy::AnyEnd } else { DecidedBy::Failure })
    }

    #[native("Group._add", step = true)]
    fn add(worker: &mut Worker, group: &Handle<Group>, task: &Handle<Task>) {
        group.add(worker, task);
    }

    #[native("Group._decided", step = false)]
    fn decided(worker: &mut Worker, group: &Handle<Group>) -> Handle<Mailbox> {
        group.gate(worker, Milestone::Decided)
    }

    #[native("Group._emptied", step = false)]
    fn emptied(worker: &mut Worker, group: &Handle<Group>) -> Handle<Mailbox> {
        group.gate(worker, Milestone::Emptied)
    }

    #[native("Group._decider_id", step = false)]
    fn decider_id(group: &Handle<Group>) -> i64 {
        group.decider().map_or(0, |task| task.id())
    }

    #[native("Group._throw_failure", step = false)]
    fn throw_failure(group: &Handle<Group>) -> Fallible<()> {
        group.decider().map_or(Ok(()), |task| task.outcome().map(drop))
    }

    #[native("Group._cancel", step = true)]
    fn cancel_group(worker: &mut Worker, group: &Handle<Group>) {
        group.cancel(worker);
    }

    #[native("Group._forgive", step = false)]
    fn forgive(group: &Handle<Group>) {
        for task in &group.take_failed() {
            task.mark_handled();
        }
    }
);
