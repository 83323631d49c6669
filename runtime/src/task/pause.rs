//! The ways for a task to pause that involve no mailbox (yielding, sleeping and parking), and for others to end them.

use super::current::Progress;
use super::lifecycle::{Awaits, Notification};
use super::record::{Role, Task, Wait};
use super::schedule::{Executor, Schedule};
use crate::failure::Fallible;
use crate::sync::Access;
use crate::value::Handle;

/// A yield or a preemption has no start, since the task only pauses.
#[inline]
pub fn finish_yield(worker: &mut impl Executor) -> Fallible<Progress<()>> {
    worker.parts().0.check_cancel().map(Progress::Ready)
}

pub fn sleep(worker: &mut impl Executor, ms: i64) -> Fallible<Progress<()>> {
    if ms <= 0 {
        return Ok(Progress::Ready(()));
    }
    let (current, scheduler) = worker.parts();
    current.check_cancel()?;
    let deadline = scheduler.start_timer(ms, current.task());
    Ok(current.start_wait(Awaits::TaskOrTimer, Wait::Sleep { deadline }, Access::Shared))
}

pub fn finish_sleep(worker: &mut impl Executor) -> Fallible<Progress<()>> {
    let (current, scheduler) = worker.parts();
    if let Wait::Sleep { deadline } = current.take_wait()
        && current.wait_was_cancelled()
    {
        scheduler.withdraw_timer(deadline, current.task());
        return Err(current.unwind_wait());
    }
    Ok(Progress::Ready(()))
}

pub fn park(worker: &mut impl Executor) -> Fallible<Progress<()>> {
    let (current, _) = worker.parts();
    if current.task().lock().lifecycle.take_early(Notification::Resume) {
        return Ok(Progress::Ready(()));
    }
    current.check_cancel()?;
    Ok(current.start_wait(Awaits::Notification(Notification::Resume), Wait::Park, Access::Shared))
}

pub fn finish_park(worker: &mut impl Executor) -> Fallible<Progress<()>> {
    let (current, _) = worker.parts();
    current.take_wait();
    if current.wait_was_cancelled() { Err(current.unwind_wait()) } else { Ok(Progress::Ready(())) }
}

impl Handle<Task> {
    pub fn resume(&self, worker: &mut impl Executor) {
        worker.parts().1.notify(self, Notification::Resume);
    }

    pub fn cancel(&self, worker: &mut impl Executor) {
        let (current, scheduler) = worker.parts();
        scheduler.cancel(self);
        current.note_cancel_of(self);
    }

    pub(crate) fn set_role(&self, worker: &mut impl Executor, role: Role) {
        let mut record = self.lock();
        record.role = role;
        worker.parts().1.recount(&mut record);
    }
}
