//! The natives inside a latch, a semaphore and a mutex.

use kl_runtime::failure::{Failure, Fallible, Site};
use kl_runtime::scheduler::Worker;
use kl_runtime::task::{Countdown, Kind, Mailbox, Progress};
use kl_runtime::value::{Handle, SharedValue};

use crate::abi::{HandleType, NativeCall, natives};

impl HandleType for Countdown {
    const NAME: &str = "Countdown";
}

natives!(
    #[native("Countdown.new")]
    fn new(count: i64) -> Fallible<Handle<Countdown>> {
        if count < 0 {
            return Err(Failure::new("value", format!("a latch or a semaphore cannot start at {count}")));
        }
        Ok(Handle::new(Countdown::new(count)))
    }

    #[native("Countdown.take", step = true)]
    fn take(countdown: &Handle<Countdown>) -> i64 {
        countdown.take()
    }

    #[native("Mailbox._for_latch", step = false)]
    fn for_latch(worker: &mut Worker, site: i64) -> Handle<Mailbox> {
        Handle::new(worker.new_mailbox(Kind::Latch, usize::MAX, Site::from_argument(site)))
    }

    #[native("Mailbox._for_semaphore", step = false)]
    fn for_semaphore(worker: &mut Worker, site: i64) -> Handle<Mailbox> {
        Handle::new(worker.new_mailbox(Kind::Semaphore, usize::MAX, Site::from_argument(site)))
    }

    #[native("Mailbox._for_mutex", step = false)]
    fn for_mutex(worker: &mut Worker, call: &NativeCall, value: SharedValue, site: i64) -> Handle<Mailbox> {
        let slot = worker.new_mailbox(Kind::Mutex, usize::MAX, Site::from_argument(site));
        slot.unlock_mutex(worker, value);
        worker.new_handle(slot, call.may_cycle)
    }

    #[native("Mailbox._lock", finish = Mailbox::finish_get)]
    fn lock(worker: &mut Worker, slot: &Handle<Mailbox>) -> Fallible<Progress<SharedValue>> {
        slot.lock_mutex(worker)
    }

    #[native("Mailbox._note_holder", step = false)]
    fn note_holder(worker: &mut Worker, slot: &Handle<Mailbox>, site: i64) {
        slot.note_holder(worker.current().id(), Site::from_argument(site));
    }

    #[native("Mailbox._unlock", step = true)]
    fn unlock(worker: &mut Worker, slot: &Handle<Mailbox>, value: SharedValue) {
        slot.unlock_mutex(worker, value);
    }
);
