//! Sending and receiving, as the running task does them.

use super::Waiter;
use crate::failure::{Failure, Fallible};
use crate::report::{Identity, Reporter};
use crate::task::current::{Current, Progress};
use crate::task::lifecycle::{Awaits, WakeReason};
use crate::task::record::{Mailbox, Task, Wait};
use crate::task::schedule::{Executor, Schedule, with_access};
use crate::task::wait_list::Key;
use crate::value::{Form, Handle, SharedValue, ValueRef, View};

#[cold]
pub(crate) fn closed_to_senders() -> Failure {
    Failure::new("closed", "the mailbox is closed")
}

#[cold]
pub(crate) fn closed_to_receivers() -> Failure {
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
fn require_message(progress: Progress<Option<SharedValue>>) -> Fallible<Progress<SharedValue>> {
    match progress {
        Progress::Ready(message) => message.map(Progress::Ready).ok_or_else(closed_to_receivers),
        Progress::Paused => Ok(Progress::Paused),
    }
}

#[cold]
fn unwind_receiver(current: &mut Current, key: Key, mailbox: Handle<Mailbox>) -> Failure {
    mailbox.lock().withdraw_receiver(key, current.task());
    current.unwind_wait()
}

impl Handle<Mailbox> {
    #[inline(always)]
    pub fn put(&self, worker: &mut impl Executor, message: SharedValue) -> Fallible<Progress<()>> {
        worker.parts().1.count_message();
        let sent = with_access(
            worker,
            #[inline(always)]
            move |worker, access| {
                let (current, scheduler) = worker.parts();
                let mut contents = self.lock_as(access);
                let Err(message) = contents.put(message, scheduler, access) else { return Ok(Progress::Ready(())) };
                if contents.is_closed() {
                    return Err(refusal(closed_to_senders(), message));
                } else if let Err(cancel) = current.check_cancel() {
                    return Err(refusal(cancel, message));
                }
                let key = contents.add_sender(Waiter { task: current.task().clone_as(access), arm: 0 }, message);
                drop(contents);
                Ok(current.start_wait(Awaits::Task, Wait::Put(key, self.clone_as(access)), access))
            },
        );
        sent.map_err(free_refused)
    }

    /// Returns `None` once the mailbox is closed and empty.
    #[inline(always)]
    pub fn next(&self, worker: &mut impl Executor) -> Fallible<Progress<Option<SharedValue>>> {
        with_access(
            worker,
            #[inline(always)]
            move |worker, access| {
                let (current, scheduler) = worker.parts();
                let mut contents = self.lock_as(access);
                let message = contents.get(scheduler, access);
                if message.is_some() || contents.is_closed() {
                    return Ok(Progress::Ready(message));
                }
                current.check_cancel()?;
                let key = contents.add_receiver(Waiter { task: current.task().clone_as(access), arm: 0 });
                drop(contents);
                Ok(current.start_wait(Awaits::Task, Wait::Get(key, self.clone_as(access)), access))
            },
        )
    }

    #[inline(always)]
    pub fn get(&self, worker: &mut impl Executor) -> Fallible<Progress<SharedValue>> {
        require_message(self.next(worker)?)
    }
}

impl Mailbox {
    /// Identifies a value that is a mailbox, or a mutex, a semaphore or a latch around one.
    pub(crate) fn identity_of(value: ValueRef<'_>, reporter: &Reporter) -> Option<Identity> {
        let mailbox: Option<Handle<Mailbox>> = match value.view() {
            View::Aggregate { aggregate, mut fields, .. } if aggregate.form == Form::Opaque => {
                fields.find_map(Handle::from_value)
            }
            _ => Handle::from_value(value),
        };
        mailbox.map(|mailbox| mailbox.identity(reporter))
    }

    #[inline]
    pub fn finish_put(worker: &mut impl Executor) -> Fallible<Progress<()>> {
        let (current, _) = worker.parts();
        let Wait::Put(key, mailbox) = current.take_wait() else { unreachable!("a finish follows its own start") };
        if let Some(WakeReason::Served(_)) = current.wake_reason() {
            return Ok(Progress::Ready(()));
        }
        mailbox.withdraw_sender(key, current.task());
        Err(if current.wait_was_cancelled() { current.unwind_wait() } else { closed_to_senders() })
    }

    #[inline(always)]
    pub fn finish_next(worker: &mut impl Executor) -> Fallible<Progress<Option<SharedValue>>> {
        let (current, _) = worker.parts();
        let Wait::Get(key, mailbox) = current.take_wait() else { unreachable!("a finish follows its own start") };
        if current.wait_was_cancelled() {
            return Err(unwind_receiver(current, key, mailbox));
        }
        drop(mailbox);
        Ok(Progress::Ready(current.take_message()))
    }

    #[inline(always)]
    pub fn finish_get(worker: &mut impl Executor) -> Fallible<Progress<SharedValue>> {
        require_message(Mailbox::finish_next(worker)?)
    }

    pub fn try_put(&self, worker: &mut impl Executor, message: SharedValue) -> bool {
        worker.parts().1.count_message();
        let sent =
            with_access(worker, move |worker, access| self.lock_as(access).put(message, worker.parts().1, access));
        sent.is_ok()
    }

    pub fn try_get(&self, worker: &mut impl Executor) -> Option<SharedValue> {
        with_access(worker, move |worker, access| self.lock_as(access).get(worker.parts().1, access))
    }

    pub fn close(&self, worker: &mut impl Executor) {
        self.close_with(worker.parts().1);
    }

    /// Has `producer` cancelled as soon as the mailbox is closed or freed.
    pub fn cancel_when_closed(&self, worker: &mut impl Executor, producer: &Task) {
        self.keep_while_open((producer.id(), worker.parts().1.cancel_on_drop(producer)));
    }
}
