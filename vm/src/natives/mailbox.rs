//! The natives of `Mailbox`.

use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::scheduler::{Progress, Worker};
use kl_runtime::task::Mailbox;
use kl_runtime::value::{Handle, SharedValue};

use crate::abi::{HandleType, natives};

impl HandleType for Mailbox {
    const NAME: &str = "Mailbox";
}

natives!(
    #[native("Mailbox.new")]
    fn new() -> Handle<Mailbox> {
        Mailbox::unbounded()
    }

    #[native("Mailbox.bounded")]
    fn bounded(capacity: i64) -> Fallible<Handle<Mailbox>> {
        let negative = |_| Failure::new("value", format!("a mailbox cannot hold {capacity} messages"));
        usize::try_from(capacity).map(Mailbox::bounded).map_err(negative)
    }

    #[native("Mailbox.put", finish = Worker::finish_put)]
    fn put(worker: &mut Worker, mailbox: &Handle<Mailbox>, message: SharedValue) -> Fallible<Progress<()>> {
        worker.put(mailbox, message)
    }

    #[native("Mailbox.get", finish = Worker::finish_get)]
    fn get(worker: &mut Worker, mailbox: &Handle<Mailbox>) -> Fallible<Progress<SharedValue>> {
        worker.get(mailbox)
    }

    #[native("Mailbox.next", finish = Worker::finish_next)]
    fn next(worker: &mut Worker, mailbox: &Handle<Mailbox>) -> Fallible<Progress<Option<SharedValue>>> {
        worker.next(mailbox)
    }

    #[native("Mailbox.try_put", step = true)]
    fn try_put(worker: &mut Worker, mailbox: &Handle<Mailbox>, message: SharedValue) -> bool {
        worker.try_put(mailbox, message)
    }

    #[native("Mailbox.try_get", step = true)]
    fn try_get(worker: &mut Worker, mailbox: &Handle<Mailbox>) -> Option<SharedValue> {
        worker.try_get(mailbox)
    }

    #[native("Mailbox.close", step = true)]
    fn close(worker: &mut Worker, mailbox: &Handle<Mailbox>) {
        worker.close(mailbox);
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
