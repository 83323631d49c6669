//! The running task's side of an operation: starting a wait, learning how it ended, and being cancelled.

use std::mem::take;

use super::lifecycle::{Awaits, Enqueue, WakeReason};
use super::record::{Nesting, Task, Wait, fill};
use super::schedule::Schedule;
use crate::failure::{Failure, Fallible};
use crate::fiber::State;
use crate::memory::LabelSlot;
use crate::sync::Access;
use crate::value::{Handle, SharedValue};

/// The result of an operation that may wait. After `Paused` the engine captures the task's frames and hands them to
/// its worker. When the task is resumed, the engine calls the operation's `finish_` twin.
pub enum Progress<T> {
    Ready(T),
    Paused,
}

impl<T> Progress<T> {
    #[inline(always)]
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Progress<U> {
        match self {
            Progress::Ready(value) => Progress::Ready(convert(value)),
            Progress::Paused => Progress::Paused,
        }
    }
}

/// The task that a worker is running, with the parts of its record that only it uses. Those are copied here for the
/// turn, so that the task needs no lock for them.
#[derive(Default)]
pub struct Current {
    task: Option<Handle<Task>>,
    /// The wait that has just ended, until the operation's finish takes it.
    ended_wait: Wait,
    /// What ended the last wait.
    reason: Option<WakeReason>,
    /// The message that the last wait received.
    message: Option<SharedValue>,
    /// This is set from the start of a wait until the pause. A yield leaves it unset.
    awaits: Option<Awaits>,
    /// Whether the task was cancelled before this turn, or by itself. Any other cancel is found at the next pause.
    is_cancelled: bool,
    must_finish_wait: bool,
    nesting: Nesting,
    /// How many futures have been awaited on this worker since one last had to wait.
    ready_futures: u32,
}

impl Current {
    #[inline(always)]
    pub(crate) fn task(&self) -> &Handle<Task> {
        self.task.as_ref().expect("the engine is running a task")
    }

    #[inline]
    pub fn id(&self) -> i64 {
        self.task().id()
    }

    /// True if the turn began with a wake-up or a cancel. After a mere yield, the operation's finish can be skipped.
    #[inline(always)]
    pub fn must_finish_wait(&self) -> bool {
        self.must_finish_wait
    }

    /// A number that the engine keeps with the task. It is 1 at the spawn.
    #[inline]
    pub fn saved_frames(&mut self) -> &mut u32 {
        &mut self.nesting.saved_frames
    }

    /// Makes a task the running one, and returns its innermost state.
    #[inline(always)]
    pub(crate) fn begin_turn(&mut self, task: Handle<Task>, label: &LabelSlot, access: Access<'_>) -> Option<State> {
        let mut record = task.lock_as(access);
        label.set(record.label(task.id()));
        self.nesting = record.nesting;
        self.is_cancelled = record.lifecycle.is_cancelled();
        self.must_finish_wait = self.is_cancelled;
        // A task that is new, or has only yielded, has no wait to finish.
        if let Some(reason) = record.lifecycle.start() {
            // Only a cancelled wait and a select leave entries behind, which their finish withdraws before it reopens.
            if reason != WakeReason::Cancelled && !matches!(record.wait, Wait::Select(_)) {
                record.lifecycle.reopen();
            }
            self.reason = Some(reason);
            self.must_finish_wait = true;
            fill(&mut self.ended_wait, take(&mut record.wait));
            fill(&mut self.message, record.message.take());
        }
        let state = record.state.take();
        drop(record);
        fill(&mut self.task, Some(task));
        state
    }

    /// Stores the frames of the running task, which has paused. Returns the task if the caller must queue it.
    #[inline(always)]
    pub(crate) fn end_turn(
        &mut self,
        innermost: State,
        scheduler: &impl Schedule,
        access: Access<'_>,
    ) -> Option<Handle<Task>> {
        let task = self.take_task();
        let mut record = task.lock_as(access);
        fill(&mut record.state, Some(innermost));
        record.nesting = self.nesting;
        let Some(awaits) = self.awaits else {
            record.lifecycle.requeue();
            drop(record);
            return Some(task);
        };
        self.awaits = None;
        let enqueue = record.lifecycle.pause(awaits, self.nesting.shields > 0);
        if !access.is_exclusive() {
            scheduler.recount(&mut record);
        }
        drop(record);
        if enqueue == Enqueue::Nobody {
            task.drop_as(access);
            return None;
        }
        Some(task)
    }

    #[inline(always)]
    pub(crate) fn take_task(&mut self) -> Handle<Task> {
        self.task.take().expect("the engine is running a task")
    }

    /// Records what the task is about to pause for.
    #[inline(always)]
    pub(super) fn start_wait<T>(&mut self, awaits: Awaits, wait: Wait, access: Access<'_>) -> Progress<T> {
        self.awaits = Some(awaits);
        fill(&mut self.task().lock_as(access).wait, wait);
        Progress::Paused
    }

    /// Returns the words for the wait that has been started, if the coming pause is not a mere yield.
    pub(crate) fn describe_wait(&self) -> Option<&'static str> {
        self.awaits.map(|_| self.task().lock().wait.describe())
    }

    /// Every finish calls this, so no wait is left here while the task's own code runs.
    #[inline(always)]
    pub(super) fn take_wait(&mut self) -> Wait {
        take(&mut self.ended_wait)
    }

    #[inline(always)]
    pub(super) fn wake_reason(&self) -> Option<WakeReason> {
        self.reason
    }

    #[inline(always)]
    pub(crate) fn take_message(&mut self) -> Option<SharedValue> {
        self.message.take()
    }

    #[inline(always)]
    pub(super) fn wait_was_cancelled(&self) -> bool {
        self.reason == Some(WakeReason::Cancelled)
    }

    /// Ends a cancelled wait whose entries have been withdrawn, and returns the cancel to unwind with.
    #[cold]
    pub(super) fn unwind_wait(&mut self) -> Failure {
        self.task().lock().lifecycle.reopen();
        self.deliver_cancel()
    }

    /// Returns how many futures have been awaited in a row without a pause, this one included.
    pub(super) fn count_future(&mut self) -> u32 {
        self.ready_futures += 1;
        self.ready_futures
    }

    pub(super) fn reset_future_count(&mut self) {
        self.ready_futures = 0;
    }

    #[inline(always)]
    pub(crate) fn is_cancelled(&self) -> bool {
        self.is_cancelled
    }

    /// Notes a cancel of some task, which takes effect within this turn if that is the running one.
    pub(super) fn note_cancel_of(&mut self, task: &Handle<Task>) {
        self.is_cancelled |= task.word() == self.task().word();
    }

    /// True if the task has been cancelled and no shield holds the cancel back.
    #[inline(always)]
    pub(super) fn must_unwind(&self) -> bool {
        self.is_cancelled && self.nesting.shields == 0
    }

    #[inline(always)]
    pub fn check_cancel(&mut self) -> Fallible<()> {
        if self.must_unwind() { Err(self.deliver_cancel()) } else { Ok(()) }
    }

    /// The shield that this raises is never lowered, so a task is cancelled once.
    #[cold]
    fn deliver_cancel(&mut self) -> Failure {
        self.shield();
        Failure::cancel()
    }

    /// Takes back a cancel that an operation has just returned, so that the task's next pause returns it again.
    pub fn postpone_cancel(&mut self) {
        self.unshield();
    }

    /// Holds back a cancel of the task until the matching [`Current::unshield`].
    #[inline]
    pub fn shield(&mut self) {
        self.nesting.shields += 1;
    }

    #[inline]
    pub fn unshield(&mut self) {
        self.nesting.shields -= 1;
    }
}
