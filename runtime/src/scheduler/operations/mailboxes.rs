//! Sending and receiving.

use crate::failure::{Failure, Fallible};
use crate::scheduler::worker::{Step, Worker};
use crate::task::claim::{Awaits, Verdict};
use crate::task::mailbox::Waiter;
use crate::task::record::Wait;
use crate::task::{Mailbox, Parcel};
use crate::value::Handle;

#[cold]
pub(super) fn closed_to_senders() -> Failure {
    Failure::new("closed", "the mailbox is closed")
}

#[cold]
pub(super) fn closed_to_receivers() -> Failure {
    Failure::new("closed", "the mailbox is closed and empty")
}

#[inline(always)]
fn require_message(step: Step<Option<Parcel>>) -> Fallible<Step<Parcel>> {
    match step {
        Step::Ready(message) => message.map(Step::Ready).ok_or_else(closed_to_receivers),
        Step::Paused => Ok(Step::Paused),
    }
}

impl Worker {
    #[inline(always)]
    pub fn put(&mut self, mailbox: &Handle<Mailbox>, message: Parcel) -> Fallible<Step<()>> {
        let mut contents = mailbox.lock();
        let Err(message) = contents.put(message, self) else { return Ok(Step::Ready(())) };
        if contents.is_closed() {
            return Err(closed_to_senders());
        }
        self.check_cancel()?;
        let key = contents.enlist_sender(Waiter { task: self.task().clone(), arm: 0 }, message);
        drop(contents);
        Ok(self.wait_for(Awaits::Task, Wait::Put(key, mailbox.clone())))
    }

    #[inline]
    pub fn finish_put(&mut self) -> Fallible<Step<()>> {
        let Wait::Put(key, mailbox) = self.take_wait() else { unreachable!("a finish follows its own start") };
        match self.running.verdict {
            Some(Verdict::Served(_)) => Ok(Step::Ready(())),
            Some(Verdict::Closed(_)) => Err(closed_to_senders()),
            _ => {
                mailbox.lock().withdraw_sender(key, self.task());
                Err(self.unwind_wait())
            }
        }
    }

    /// Gives `None` once the mailbox is closed and empty.
    #[inline(always)]
    pub fn next(&mut self, mailbox: &Handle<Mailbox>) -> Fallible<Step<Option<Parcel>>> {
        let mut contents = mailbox.lock();
        let message = contents.get(self);
        if message.is_some() || contents.is_closed() {
            return Ok(Step::Ready(message));
        }
        self.check_cancel()?;
        let key = contents.enlist_receiver(Waiter { task: self.task().clone(), arm: 0 });
        drop(contents);
        Ok(self.wait_for(Awaits::Task, Wait::Get(key, mailbox.clone())))
    }

    #[inline(always)]
    pub fn finish_next(&mut self) -> Fallible<Step<Option<Parcel>>> {
        let Wait::Get(key, mailbox) = self.take_wait() else { unreachable!("a finish follows its own start") };
        if self.wait_was_cancelled() {
            mailbox.lock().withdraw_receiver(key, self.task());
            return Err(self.unwind_wait());
        }
        Ok(Step::Ready(self.running.parcel.take()))
    }

    #[inline(always)]
    pub fn get(&mut self, mailbox: &Handle<Mailbox>) -> Fallible<Step<Parcel>> {
        require_message(self.next(mailbox)?)
    }

    #[inline(always)]
    pub fn finish_get(&mut self) -> Fallible<Step<Parcel>> {
        require_message(self.finish_next()?)
    }

    pub fn try_put(&mut self, mailbox: &Mailbox, message: Parcel) -> bool {
        let sent = mailbox.lock().put(message, self);
        sent.is_ok()
    }

    pub fn try_get(&mut self, mailbox: &Mailbox) -> Option<Parcel> {
        mailbox.lock().get(self)
    }

    pub fn close(&mut self, mailbox: &Mailbox) {
        mailbox.lock().close(self);
    }
}
