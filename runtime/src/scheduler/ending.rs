//! The end of a program: after `main`, the tasks that keep it alive are counted, and at zero the rest are cancelled.
//!
//! Nothing is counted while `main` runs, so most programs never pay for a number that every worker writes.

use std::sync::atomic::Ordering::*;

use super::shared::{ExitState, Shared};
use super::task_dump;
use crate::task::Task;
use crate::task::lifecycle::Phase;
use crate::value::Handle;

/// How long the end waits for a background task to leave plain code and run its `defer`s.
pub(super) const GRACE_NS: u64 = 500_000_000;

/// A task that changes during the walk is counted by that change, since its lock shows it the flag.
pub(super) fn note_main_returned(shared: &Shared) {
    shared.main_returned.store(true, Relaxed);
    for task in shared.unfinished_tasks() {
        shared.recount(&mut task.lock_settled());
    }
    shared.add_active(-1);
}

/// If no task keeps the program alive, cancels those that are left, or ends the run.
pub(super) fn end_if_inactive(shared: &Shared, cancel: impl Fn(&Handle<Task>)) {
    let active = &shared.active.0;
    if active.load(Relaxed) != 0 || active.compare_exchange(0, 1, AcqRel, Relaxed).is_err() {
        return;
    }
    shared.is_cancelling_rest.store(true, Relaxed);
    let spawned = shared.spawned.0.load(Acquire);
    for task in shared.unfinished_tasks() {
        cancel(&task);
        // One that is ending is not counted, and may be about to wake another.
        drop(task.lock_settled());
    }
    // A cancelled task counts while it can run, background or not. So if none counts and none is new, all is still.
    if active.load(Acquire) != 1 || shared.spawned.0.load(Acquire) != spawned {
        shared.add_active(-1);
    } else if shared.unfinished_tasks().iter().all(|task| task.is_done()) {
        shared.end(ExitState::Complete, || {});
    } else {
        deadlock(shared, "`main` has returned, but a `defer` can never finish");
    }
}

pub(super) fn deadlock(shared: &Shared, reason: &str) {
    shared.end(ExitState::Abandoned { status: 3 }, || {
        shared.reporter.report_unhandled();
        task_dump::report(shared, |tasks| format!("error: deadlock: {reason} ({tasks} stuck)"));
    });
}

/// Plain code cannot be cancelled, so a background task that stays in it is left behind. Such a task is running,
/// or queued if a simulation has switched it out.
pub(super) fn abandon_background(shared: &Shared, phase: Phase) {
    let is_lost = |task: &Handle<Task>| {
        let record = task.lock();
        record.background && record.lifecycle.phase() == phase && record.nesting.shields == 0
    };
    if shared.unfinished_tasks().iter().all(is_lost) {
        shared.reporter.report_unhandled();
        shared.end(ExitState::Abandoned { status: shared.reporter.any_reported().into() }, || {});
    }
}
