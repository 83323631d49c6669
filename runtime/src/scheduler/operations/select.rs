//! Waiting for the first of several arms.

use super::mailboxes::{closed_to_receivers, closed_to_senders};
use crate::failure::Fallible;
use crate::scheduler::worker::{Step, Worker};
use crate::task::claim::{Awaits, Verdict};
use crate::task::record::Wait;
use crate::task::select::Arms;
use crate::task::{Operation, Select, Task};
use crate::value::Handle;

impl Worker {
    /// The number of the arm taken, unless none is ready.
    pub fn poll_select(&mut self, select: &Select) -> Fallible<Option<i64>> {
        let mut arms = select.0.lock();
        arms.choose(None, self).map(|verdict| conclude(&mut arms, verdict)).transpose()
    }

    /// The number of the arm taken.
    pub fn select(&mut self, select: &Handle<Select>) -> Fallible<Step<i64>> {
        let mut arms = select.0.lock();
        let may_wait = !self.running.cancelled || self.running.depths.shields > 0;
        if let Some(verdict) = arms.choose(may_wait.then(|| self.task()), self) {
            return conclude(&mut arms, verdict).map(Step::Ready);
        }
        self.check_cancel()?;
        arms.deadline = arms.timeout.map(|(ms, _)| self.start_timer(ms));
        let awaits = if arms.deadline.is_some() { Awaits::TaskOrTimer } else { Awaits::Task };
        Ok(self.wait_for(awaits, Wait::Select(select.clone())))
    }

    pub fn finish_select(&mut self) -> Fallible<Step<i64>> {
        let Wait::Select(select) = self.take_wait() else { unreachable!("a finish follows its own start") };
        let mut arms = select.0.lock();
        let verdict = self.running.verdict;
        arms.withdraw(self.task(), verdict);
        if let Some(deadline) = arms.deadline.filter(|_| verdict != Some(Verdict::TimedOut)) {
            self.shared.timers.0.withdraw(deadline, self.task());
        }
        let Some(verdict) = verdict.filter(|_| !self.wait_was_cancelled()) else { return Err(self.unwind_wait()) };
        self.task().lock().claim.reopen();
        arms.received = self.running.parcel.take();
        conclude(&mut arms, verdict).map(Step::Ready)
    }
}

fn conclude(arms: &mut Arms<Task>, verdict: Verdict) -> Fallible<i64> {
    match (verdict, arms.timeout) {
        (Verdict::Served(position), _) => Ok(arms.keep_only(position).index),
        (Verdict::Closed(position), _) => {
            let arm = arms.keep_only(position);
            match arm.operation {
                Operation::Get => return Err(closed_to_receivers()),
                Operation::Put(_) => return Err(closed_to_senders()),
                Operation::Join(task) => arms.received = Some(task.outcome()?),
                Operation::Next | Operation::Sleep => {}
            }
            Ok(arm.index)
        }
        (Verdict::TimedOut, Some((_, index))) => Ok(index),
        _ => unreachable!("only an arm wins a select"),
    }
}
