//! Sending and receiving.

use std::sync::{Arc, Weak};

use crate::failure::{Failure, Fallible};
use crate::scheduler::idle::{Notice, TaskAddress};
use crate::scheduler::shared::Shared;
use crate::scheduler::worker::{Progress, Worker};
use crate::task::lifecycle::{Awaits, WakeReason};
use crate::task::mailbox::Waiter;
use crate::task::record::Wait;
use crate::task::wait_list::Key;
use crate::task::{Mailbox, Task};
use crate::value::{Handle, SharedValue};

#[cold]
pub(super) fn closed_to_senders() -> Failure {
    Failure::new("closed", "the mailbox is closed")
}

#[cold]
pub(super) fn closed_to_receivers() -> Failure {
    Failure::new("closed", "the mailbox is closed and empty")
}

/// Carries a message that was not sent out of the operation, to be freed where no other thread waits for that.
#[cold]
fn refusal(failure: Failure, message: SharedValue) -> Box<(Failure, SharedValue)> {
    Box::new((failure, message))
}

#[cold]
#[expect(clippy::boxed_local, reason = "the box keeps the result of a send in registers")]
fn free_refused(refusal: Box<(Failure, SharedValue)>) -> Failure {
    refusal.0
}

#[inline(always)]
fn require_message(step: Progress<Option<SharedValue>>) -> Fallible<Progress<SharedValue>> {
    match step {
        Progress::Ready(message) => message.map(Progress::Ready).ok_or_else(closed_to_receivers),
        Progress::Paused => Ok(Progress::Paused),
    }
}

/// It leaves a notice, since a drop has no worker at hand.
struct CancelOnDrop {
    address: TaskAddress,
    id: i64,
    shared: Weak<Shared>,
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let Some(shared) = self.shared.upgrade() {
            shared.post(Notice::Cancel(self.address, self.id));
        }
    }
}

impl Worker {
    #[inline(always)]
    pub fn put(&mut self, mailbox: &Handle<Mailbox>, message: SharedValue) -> Fallible<Progress<()>> {
        self.slot.messages.increment();
        let sent = self.operate(
            #[inline(always)]
            move |worker, access| {
                let mut contents = mailbox.lock_as(access);
                let Err(message) = contents.put(message, &(&*worker, access)) else { return Ok(Progress::Ready(())) };
                if contents.is_closed() {
                    return Err(refusal(closed_to_senders(), message));
                } else if let Err(cancel) = worker.check_cancel() {
                    return Err(refusal(cancel, message));
                }
                let key = contents.add_sender(Waiter { task: worker.task().clone_as(access), arm: 0 }, message);
                drop(contents);
                Ok(worker.wait_as(access, Awaits::Task, Wait::Put(key, mailbox.clone_as(access))))
            },
        );
        sent.map_err(free_refused)
    }

    #[inline]
    pub fn finish_put(&mut self) -> Fallible<Progress<()>> {
        let Wait::Put(key, mailbox) = self.take_wait() else { unreachable!("a finish follows its own start") };
        if let Some(WakeReason::Served(_)) = self.running.reason {
            return Ok(Progress::Ready(()));
        }
        mailbox.withdraw_sender(key, self.task());
        Err(if self.wait_was_cancelled() { self.unwind_wait() } else { closed_to_senders() })
    }

    /// Gives `None` once the mailbox is closed and empty.
    #[inline(always)]
    pub fn next(&mut self, mailbox: &Handle<Mailbox>) -> Fallible<Progress<Option<SharedValue>>> {
        self.operate(
            #[inline(always)]
            move |worker, access| {
                let mut contents = mailbox.lock_as(access);
                let message = contents.get(&(&*worker, access));
                if message.is_some() || contents.is_closed() {
                    return Ok(Progress::Ready(message));
                }
                worker.check_cancel()?;
                let key = contents.add_receiver(Waiter { task: worker.task().clone_as(access), arm: 0 });
                drop(contents);
                Ok(worker.wait_as(access, Awaits::Task, Wait::Get(key, mailbox.clone_as(access))))
            },
        )
    }

    #[inline(always)]
    pub fn finish_next(&mut self) -> Fallible<Progress<Option<SharedValue>>> {
        let Wait::Get(key, mailbox) = self.take_wait() else { unreachable!("a finish follows its own start") };
        if self.wait_was_cancelled() {
            return Err(self.unwind_get(key, mailbox));
        }
        drop(mailbox);
        Ok(Progress::Ready(self.running.message.take()))
    }

    #[cold]
    fn unwind_get(&mut self, key: Key, mailbox: Handle<Mailbox>) -> Failure {
        mailbox.lock().withdraw_receiver(key, self.task());
        self.unwind_wait()
    }

    #[inline(always)]
    pub fn get(&mut self, mailbox: &Handle<Mailbox>) -> Fallible<Progress<SharedValue>> {
        require_message(self.next(mailbox)?)
    }

    #[inline(always)]
    pub fn finish_get(&mut self) -> Fallible<Progress<SharedValue>> {
        require_message(self.finish_next()?)
    }

    pub fn try_put(&mut self, mailbox: &Mailbox, message: SharedValue) -> bool {
        self.slot.messages.increment();
        let sent = self.operate(move |worker, access| mailbox.lock_as(access).put(message, &(&*worker, access)));
        sent.is_ok()
    }

    pub fn try_get(&mut self, mailbox: &Mailbox) -> Option<SharedValue> {
        self.operate(move |worker, access| mailbox.lock_as(access).get(&(&*worker, access)))
    }

    pub fn close(&mut self, mailbox: &Mailbox) {
        mailbox.close(self);
    }

    /// Has the task cancelled as soon as the mailbox is closed, or nothing holds it.
    pub fn cancel_with_mailbox(&mut self, task: &Task, mailbox: &Mailbox) {
        let (address, shared) = (TaskAddress::of(task), Arc::downgrade(&self.shared));
        mailbox.keep_while_open(Box::new(CancelOnDrop { address, id: task.id(), shared }));
    }
}
