//! Waiting until a checkpoint of a durable run has been committed. No cancel cuts this wait short.

use super::current::Progress;
use super::lifecycle::{Awaits, Notification};
use super::record::Wait;
use super::schedule::{Executor, Schedule};
use crate::sync::Access;

/// How a turn that goes on from a wait for a checkpoint has begun.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CheckpointWait {
    Committed,
    /// The task has been restored from that checkpoint or a later one, so what follows the wait may have happened.
    Resumed,
}

/// Whoever commits the checkpoint with this number must then call the task's waker.
pub(crate) fn wait_for_checkpoint<T>(worker: &mut impl Executor, sequence: u64) -> Progress<T> {
    let (current, scheduler) = worker.parts();
    current.shield();
    scheduler.count_futures(1);
    current.start_wait(Awaits::Notification(Notification::Waker), Wait::Checkpoint { sequence }, Access::Shared)
}

/// `committed` is the number of the latest checkpoint on the disk.
pub(crate) fn finish_checkpoint(worker: &mut impl Executor, committed: u64) -> Progress<CheckpointWait> {
    let (current, scheduler) = worker.parts();
    let Wait::Checkpoint { sequence } = current.take_wait() else { return Progress::Ready(CheckpointWait::Resumed) };
    current.unshield();
    scheduler.count_futures(-1);
    // The waker of an earlier future may have ended the wait.
    if committed < sequence {
        wait_for_checkpoint(worker, sequence)
    } else {
        Progress::Ready(CheckpointWait::Committed)
    }
}
