//! Waiting for the first of several arms.

use super::mailboxes::{closed_to_receivers, closed_to_senders};
use crate::failure::Fallible;
use crate::scheduler::worker::{Progress, Worker};
use crate::task::lifecycle::{Awaits, WakeReason};
use crate::task::record::Wait;
use crate::task::select::Arms;
use crate::task::{Operation, Select, Task};
use crate::value::Handle;

impl Worker {
    /// The number of the arm taken, unless none is ready.
    pub fn poll_select(&mut self, select: &Select) -> Fallible<Option<i64>> {
        let mut arms = select.0.lock();
        arms.choose(None, self).map(|reason| conclude(&mut arms, reason)).transpose()
    }

    /// The number of the arm taken.
    pub fn select(&mut self, select: &Handle<Select>) -> Fallible<Progress<i64>> {
        let mut arms = select.0.lock();
        let may_wait = !self.running.cancelled || self.running.nesting.shields > 0;
        if let Some(reason) = arms.choose(may_wait.then(|| self.task()), self) {
            return conclude(&mut arms, reason).map(Progress::Ready);
        }
        self.check_cancel()?;
        arms.deadline = arms.timeout.map(|(ms, _)| self.start_timer(ms));
        let awaits = if arms.deadline.is_some() { Awaits::TaskOrTimer } else { Awaits::Task };
        Ok(self.wait_for(awaits, Wait::Select(select.clone())))
    }

    pub fn finish_select(&mut self) -> Fallible<Progress<i64>> {
        let Wait::Select(select) = self.take_wait() else { unreachable!("a finish follows its own start") };
        let mut arms = select.0.lock();
        let reason = self.running.reason;
        arms.withdraw(self.task(), reason);
        if let Some(deadline) = arms.deadline.filter(|_| reason != Some(WakeReason::TimedOut)) {
            self.shared.timers.0.withdraw(deadline, self.task());
        }
        let Some(reason) = reason.filter(|_| !self.wait_was_cancelled()) else { return Err(self.unwind_wait()) };
        self.task().lock().lifecycle.reopen();
        arms.received = self.running.message.take();
        conclude(&mut arms, reason).map(Progress::Ready)
    }
}

fn conclude(arms: &mut Arms<Task>, reason: WakeReason) -> Fallible<i64> {
    match (reason, arms.timeout) {
        (WakeReason::Served(position), _) => Ok(arms.keep_only(position).index),
        (WakeReason::Closed(position), _) => {
            let arm = arms.keep_only(position);
            match arm.operation {
                Operation::Get => return Err(closed_to_receivers()),
                Operation::Put(_) => return Err(closed_to_senders()),
                Operation::Join(task) => arms.received = Some(task.outcome()?),
                Operation::Next | Operation::Sleep => {}
            }
            Ok(arm.index)
        }
        (WakeReason::TimedOut, Some((_, index))) => Ok(index),
        _ => unreachable!("only an arm wins a select"),
    }
}
