//! Sending and receiving.

use crate::failure::{Failure, Fallible};
use crate::scheduler::worker::{Step, Worker};
use crate::task::claim::{Awaits, Verdict};
use crate::task::line::Key;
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
        self.seat.messages.increment();
        self.operate(
            #[inline(always)]
            move |worker, access| {
                let mut contents = mailbox.lock_as(access);
                let Err(message) = contents.put(message, &(&*worker, access)) else { return Ok(Step::Ready(())) };
                if contents.is_closed() {
                    return Err(closed_to_senders());
                }
                worker.check_cancel()?;
                let key = contents.enlist_sender(Waiter { task: worker.task().clone_as(access), arm: 0 }, message);
                drop(contents);
                Ok(worker.wait_as(access, Awaits::Task, Wait::Put(key, mailbox.clone_as(access))))
            },
        )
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
        self.operate(
            #[inline(always)]
            move |worker, access| {
                let mut contents = mailbox.lock_as(access);
                let message = contents.get(&(&*worker, access));
                if message.is_some() || contents.is_closed() {
                    return Ok(Step::Ready(message));
                }
                worker.check_cancel()?;
                let key = contents.enlist_receiver(Waiter { task: worker.task().clone_as(access), arm: 0 });
                drop(contents);
                Ok(worker.wait_as(access, Awaits::Task, Wait::Get(key, mailbox.clone_as(access))))
            },
        )
    }

    #[inline(always)]
    pub fn finish_next(&mut self) -> Fallible<Step<Option<Parcel>>> {
        let Wait::Get(key, mailbox) = self.take_wait() else { unreachable!("a finish follows its own start") };
        if self.wait_was_cancelled() {
            return Err(self.unwind_get(key, mailbox));
        }
        drop(mailbox);
        Ok(Step::Ready(self.running.parcel.take()))
    }

    #[cold]
    fn unwind_get(&mut self, key: Key, mailbox: Handle<Mailbox>) -> Failure {
        mailbox.lock().withdraw_receiver(key, self.task());
        self.unwind_wait()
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
        self.seat.messages.increment();
        let sent = self.operate(move |worker, access| mailbox.lock_as(access).put(message, &(&*worker, access)));
        sent.is_ok()
    }

    pub fn try_get(&mut self, mailbox: &Mailbox) -> Option<Parcel> {
        self.operate(move |worker, access| mailbox.lock_as(access).get(&(&*worker, access)))
    }

    pub fn close(&mut self, mailbox: &Mailbox) {
        mailbox.lock().close(self);
    }
}
