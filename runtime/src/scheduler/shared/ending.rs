//! The end of a program: after `main`, the tasks that keep it alive are counted, and at zero the rest are cancelled.
//!
//! Nothing is counted while `main` runs, so most programs never pay for a number that every worker writes.

use std::sync::atomic::Ordering::*;

use super::{ExitState, Shared, task_dump, watchdog};
use crate::task::lifecycle::Phase;
use crate::task::{Role, Task};
use crate::value::Handle;

/// How long the end waits for a background task to leave plain code and run its `defer`s.
pub(crate) const GRACE_NS: u64 = 500_000_000;

/// A deadlock of more tasks is reported without a search for who can reach their mailboxes, which would delay it.
const MAX_SEARCHED_TASKS: usize = 100_000;

/// Begins to count the tasks. One that changes during the walk is counted by that change, since taking its lock makes
/// the flag visible.
pub(crate) fn note_main_returned(shared: &Shared) {
    shared.main_returned.store(true, Relaxed);
    for task in shared.unfinished_tasks() {
        shared.recount(&mut task.lock_settled());
    }
    shared.add_active(-1);
}

/// If no task keeps the program alive, cancels those that are left, or ends the run.
pub(crate) fn end_if_inactive(shared: &Shared, cancel: impl Fn(&Handle<Task>)) {
    let active = &shared.active.0;
    let awaits_message = || shared.has_store() && shared.inboxes.keep_program_alive();
    if !shared.is_inactive() || awaits_message() || active.compare_exchange(0, 1, AcqRel, Relaxed).is_err() {
        return;
    }
    if !shared.is_cancelling_rest.swap(true, Relaxed) && watchdog::fail_if_stuck(shared) {
        return;
    }
    let spawned = shared.spawned.0.load(Acquire);
    for task in shared.unfinished_tasks() {
        cancel(&task);
        // A task that is ending is not counted, and may be about to wake another, so this waits for it.
        drop(task.lock_settled());
    }
    // A cancelled task counts while it can run, background or not. So if none counts and none is new, none can run.
    if active.load(Acquire) != 1 || shared.spawned.0.load(Acquire) != spawned {
        shared.add_active(-1);
    } else if shared.unfinished_tasks().iter().all(|task| task.is_done()) {
        shared.end(ExitState::Complete);
    } else {
        deadlock(shared, "`main` has returned, but a `defer` can never finish");
    }
}

pub(crate) fn deadlock(shared: &Shared, reason: &str) {
    shared.end_with_report(ExitState::Deadlock, || {
        let tasks = shared.unfinished_tasks();
        let stuck = (tasks.len() <= MAX_SEARCHED_TASKS).then(|| shared.watchdog.find_stuck(shared));
        task_dump::report_deadlock(shared, reason, &tasks, stuck.as_ref());
    });
}

/// Ends the run if all the tasks that are left are background tasks in plain code, which cannot be cancelled. Such a
/// task is running, or queued if a simulation has switched it out.
pub(crate) fn abandon_background(shared: &Shared, phase: Phase) {
    let is_in_plain_code = |task: &Handle<Task>| {
        let record = task.lock();
        record.role != Role::Foreground && record.lifecycle.phase() == phase && record.nesting.shields == 0
    };
    if shared.unfinished_tasks().iter().all(is_in_plain_code) {
        shared.end(ExitState::BackgroundLeft);
    }
}
