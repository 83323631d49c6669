//! Giving up the turn: yielding, sleeping and parking; and cancelling.

use crate::failure::{Failure, Fallible};
use crate::report::Stop;
use crate::scheduler::worker::{Progress, Worker, fill};
use crate::sync::Access;
use crate::task::Task;
use crate::task::lifecycle::{Awaits, Notification, WakeReason};
use crate::task::record::Wait;
use crate::value::Handle;

impl Worker {
    /// The running task is about to give up its turn without having asked to.
    #[cold]
    pub fn note_preemption(&mut self) {
        self.slot.preemptions.increment();
        self.running.stop = Some(Stop::Preempted);
    }

    /// Leaves the time that the engine has just spent on its own work, such as compiling, out of the task's turn.
    /// A cancel that came in that time still ends the turn.
    pub fn discount_delay(&self) {
        self.slot.discounted_delays.increment();
        self.slot.interrupt.clear_overdue();
    }

    /// A yield or a preemption has no start: the task just pauses.
    #[inline]
    pub fn finish_yield(&mut self) -> Fallible<Progress<()>> {
        self.check_cancel().map(Progress::Ready)
    }

    pub fn sleep(&mut self, ms: i64) -> Fallible<Progress<()>> {
        if ms <= 0 {
            return Ok(Progress::Ready(()));
        }
        self.check_cancel()?;
        let deadline = self.start_timer(ms);
        Ok(self.wait_for(Awaits::TaskOrTimer, Wait::Sleep { deadline }))
    }

    pub fn finish_sleep(&mut self) -> Fallible<Progress<()>> {
        if let Wait::Sleep { deadline } = self.take_wait()
            && self.wait_was_cancelled()
        {
            self.shared.timers.0.withdraw(deadline, self.task());
            return Err(self.unwind_wait());
        }
        Ok(Progress::Ready(()))
    }

    pub fn park(&mut self) -> Fallible<Progress<()>> {
        if self.task().lock().lifecycle.take_early(Notification::Resume) {
            return Ok(Progress::Ready(()));
        }
        self.check_cancel()?;
        Ok(self.wait_for(Awaits::Notification(Notification::Resume), Wait::Park))
    }

    pub fn finish_park(&mut self) -> Fallible<Progress<()>> {
        self.take_wait();
        if self.wait_was_cancelled() { Err(self.unwind_wait()) } else { Ok(Progress::Ready(())) }
    }

    pub fn resume(&mut self, task: &Handle<Task>) {
        self.signal(task, Notification::Resume);
    }

    pub fn cancel(&mut self, task: &Handle<Task>) {
        self.request_cancel(task);
        self.running.cancelled |= task.word() == self.task().word();
    }

    /// Until the matching [`Worker::unshield`], a cancel of the running task waits.
    #[inline]
    pub fn shield(&mut self) {
        self.running.nesting.shields += 1;
    }

    #[inline]
    pub fn unshield(&mut self) {
        self.running.nesting.shields -= 1;
    }

    /// Takes back a cancel that an operation has just given, so that the task's next pause gives it again.
    pub fn postpone_cancel(&mut self) {
        self.unshield();
    }

    pub fn set_background(&mut self, task: &Task) {
        let mut record = task.lock();
        record.background = true;
        self.shared.recount(&mut record);
    }

    pub fn task_id(&self) -> i64 {
        self.task().id()
    }

    pub(super) fn start_timer(&self, ms: i64) -> u64 {
        self.shared.timers.0.add(self.shared.clock.now(), ms, self.task().clone())
    }

    #[inline(always)]
    pub(super) fn wait_for<T>(&mut self, awaits: Awaits, wait: Wait) -> Progress<T> {
        self.wait_as(Access::Shared, awaits, wait)
    }

    #[inline(always)]
    pub(super) fn wait_as<T>(&mut self, access: Access<'_>, awaits: Awaits, wait: Wait) -> Progress<T> {
        self.running.awaits = Some(awaits);
        fill(&mut self.task().lock_as(access).wait, wait);
        Progress::Paused
    }

    /// Every finish does this, so the wait is empty while the task's own code runs.
    #[inline(always)]
    pub(super) fn take_wait(&mut self) -> Wait {
        std::mem::take(&mut self.running.wait)
    }

    #[inline(always)]
    pub(super) fn wait_was_cancelled(&self) -> bool {
        self.running.reason == Some(WakeReason::Cancelled)
    }

    /// The end of a cancelled wait, once its entries have been withdrawn.
    #[cold]
    pub(super) fn unwind_wait(&mut self) -> Failure {
        self.task().lock().lifecycle.reopen();
        self.deliver_cancel()
    }
}
