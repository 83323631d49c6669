//! Freeing the tasks that a run has left unfinished, with the sockets and files that they hold, for a process that
//! goes on to another run. No `defer` runs.

use std::mem::take;

use super::shared::Shared;

/// The caller has made sure that no worker is left.
pub(super) fn tear_down(shared: &Shared) {
    // A waiting task and its mailbox hold each other, so each task is emptied before anything lets go of it.
    for task in shared.unfinished_tasks() {
        let mut record = task.lock();
        let contents = (record.state.take(), take(&mut record.wait), record.message.take(), record.watchers.take());
        drop(record);
        drop(contents);
    }
    for slot in shared.slots() {
        slot.clear();
    }
    shared.timers.0.clear();
    shared.deferred.take_if(|_| true);
    shared.throttle.release_written(u64::MAX);
}
