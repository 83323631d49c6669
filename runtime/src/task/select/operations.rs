//! Waiting for the first of several arms, as the running task does it.

use super::{Arm, Arms, Operation};
use crate::failure::Fallible;
use crate::sync::Access;
use crate::task::blocker::Blocker;
use crate::task::current::Progress;
use crate::task::host_wakers::wake_deferred;
use crate::task::lifecycle::{Awaits, WakeReason};
use crate::task::mailbox::{closed_to_receivers, closed_to_senders};
use crate::task::record::{Mailbox, Select, Task, Wait};
use crate::task::schedule::{Executor, Schedule};
use crate::value::{Handle, ValueRef};

impl Handle<Select> {
    /// Returns the number of the arm that is taken.
    pub fn wait(&self, worker: &mut impl Executor) -> Fallible<Progress<i64>> {
        let (current, scheduler) = worker.parts();
        let mut arms = self.0.lock();
        let waiter = if current.must_unwind() { None } else { Some(current.task()) };
        let chosen = arms.choose(waiter, scheduler);
        // No other task knows this select, so its own lock does not matter to a waker.
        wake_deferred();
        if let Some(reason) = chosen {
            return conclude(&mut arms, reason).map(Progress::Ready);
        }
        current.check_cancel()?;
        arms.deadline = arms.timeout.map(|timeout| scheduler.start_timeout(timeout.ms, current.task()));
        let awaits = if arms.deadline.is_some() { Awaits::TaskOrTimer } else { Awaits::Task };
        Ok(current.start_wait(awaits, Wait::Select(self.clone()), Access::Shared))
    }
}

impl Select {
    /// Returns the number of each arm that is no `sleep`, with what it waits for.
    pub(crate) fn arms(&self) -> Vec<(i64, Blocker)> {
        let blocker = |arm: &Arm<Task>| match &arm.operation {
            Operation::Join(task) => Some(Blocker::Join(task.clone())),
            Operation::Put(_) => arm.mailbox.clone().map(Blocker::Put),
            _ => arm.mailbox.clone().map(Blocker::Get),
        };
        self.0.lock().arms.iter().filter_map(|arm| Some((arm.number, blocker(arm)?))).collect()
    }

    /// Passes the message of a `put` arm to `read`, unless it has left the select.
    pub(crate) fn offered<R>(&self, number: i64, read: impl FnOnce(ValueRef<'_>) -> R) -> Option<R> {
        match &self.0.lock().arms.iter().find(|arm| arm.number == number)?.operation {
            Operation::Put(Some(message)) => Some(read(message.borrow())),
            _ => None,
        }
    }

    /// Passes what the chosen arm has received to `read`.
    pub(crate) fn received<R>(&self, read: impl FnOnce(ValueRef<'_>) -> R) -> Option<R> {
        self.0.lock().received.as_ref().map(|message| read(message.borrow()))
    }

    /// Returns the mailbox of each arm. That of a `join` is the task's latch.
    pub(crate) fn mailboxes(&self) -> Vec<Handle<Mailbox>> {
        self.0.lock().arms.iter().filter_map(|arm| arm.mailbox.clone()).collect()
    }

    /// Returns the number of the arm that is taken, unless none is ready.
    pub fn poll(&self, worker: &mut impl Executor) -> Fallible<Option<i64>> {
        let mut arms = self.0.lock();
        let chosen = arms.choose(None, worker.parts().1);
        wake_deferred();
        chosen.map(|reason| conclude(&mut arms, reason)).transpose()
    }

    pub fn finish_wait(worker: &mut impl Executor) -> Fallible<Progress<i64>> {
        let (current, scheduler) = worker.parts();
        let Wait::Select(select) = current.take_wait() else { unreachable!("a finish follows its own start") };
        select.note_change();
        let mut arms = select.0.lock();
        let reason = current.wake_reason().expect("a wait ends for a reason");
        arms.withdraw(current.task(), reason);
        if let Some(deadline) = arms.deadline
            && reason != WakeReason::TimedOut
        {
            scheduler.withdraw_timer(deadline, current.task());
        }
        if reason == WakeReason::Cancelled {
            return Err(current.unwind_wait());
        }
        current.task().lock().lifecycle.reopen();
        arms.received = current.take_message();
        conclude(&mut arms, reason).map(Progress::Ready)
    }
}

fn conclude(arms: &mut Arms<Task>, reason: WakeReason) -> Fallible<i64> {
    match (reason, arms.timeout) {
        (WakeReason::Served(position), _) => Ok(arms.keep_only(position).number),
        (WakeReason::Closed(position), _) => {
            let arm = arms.keep_only(position);
            match arm.operation {
                Operation::Get => return Err(closed_to_receivers()),
                Operation::Put(_) => return Err(closed_to_senders()),
                Operation::Join(task) => arms.received = Some(task.outcome()?),
                Operation::Next | Operation::Sleep => {}
            }
            Ok(arm.number)
        }
        (WakeReason::TimedOut, Some(timeout)) => Ok(timeout.number),
        _ => unreachable!("only an arm wins a select"),
    }
}
