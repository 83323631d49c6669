//! The natives of `Mailbox`.

use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::scheduler::Worker;
use kl_runtime::task::{Kind, Mailbox, Progress};
use kl_runtime::value::{Handle, SharedValue};

use crate::abi::{HandleType, NativeCall, natives};

impl HandleType for Mailbox {
    const NAME: &str = "Mailbox";
}

/// Each branch makes its own mailbox, so that the usual one is written in place and not copied from the stack.
#[inline(always)]
fn new_mailbox(worker: &Worker, call: &NativeCall, capacity: usize) -> Handle<Mailbox> {
    let make = || worker.new_mailbox(Kind::Mailbox, capacity, call.site);
    if call.may_cycle { worker.new_handle(make(), true) } else { Handle::new(make()) }
}

pub(super) fn checked_capacity(capacity: i64) -> Fallible<usize> {
    usize::try_from(capacity).map_err(|_| Failure::new("value", format!("a mailbox cannot hold {capacity} messages")))
}

natives!(
    #[native("Mailbox.new", step = false)]
    fn new(worker: &mut Worker, call: &NativeCall) -> Handle<Mailbox> {
        new_mailbox(worker, call, usize::MAX)
    }

    #[native("Mailbox.bounded", step = false)]
    fn bounded(worker: &mut Worker, call: &NativeCall, capacity: i64) -> Fallible<Handle<Mailbox>> {
        Ok(new_mailbox(worker, call, checked_capacity(capacity)?))
    }

    #[native("Mailbox.put", finish = Mailbox::finish_put)]
    fn put(worker: &mut Worker, mailbox: &Handle<Mailbox>, message: SharedValue) -> Fallible<Progress<()>> {
        mailbox.put(worker, message)
    }

    #[native("Mailbox.get", finish = Mailbox::finish_get)]
    fn get(worker: &mut Worker, mailbox: &Handle<Mailbox>) -> Fallible<Progress<SharedValue>> {
        mailbox.get(worker)
    }

    #[native("Mailbox.next", finish = Mailbox::finish_next)]
    fn next(worker: &mut Worker, mailbox: &Handle<Mailbox>) -> Fallible<Progress<Option<SharedValue>>> {
        mailbox.next(worker)
    }

    #[native("Mailbox.try_put", step = true)]
    fn try_put(worker: &mut Worker, mailbox: &Handle<Mailbox>, message: SharedValue) -> bool {
        mailbox.try_put(worker, message)
    }

    #[native("Mailbox.try_get", step = true)]
    fn try_get(worker: &mut Worker, mailbox: &Handle<Mailbox>) -> Option<SharedValue> {
        mailbox.try_get(worker)
    }

    #[native("Mailbox.close", step = true)]
    fn close(worker: &mut Worker, mailbox: &Handle<Mailbox>) {
        mailbox.close(worker);
    }

    #[native("Mailbox.is_closed", step = true)]
    fn is_closed(mailbox: &Handle<Mailbox>) -> bool {
        mailbox.is_closed()
    }

    #[native("Mailbox.len", step = true)]
    fn len(mailbox: &Handle<Mailbox>) -> usize {
        mailbox.message_count()
    }
);
