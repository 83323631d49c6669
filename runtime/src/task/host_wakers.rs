//! The wakers of a host's futures. A waker is the host's own code: it may panic, take long, or drop its future, which
//! takes the mailbox's lock. So one that is met under a lock is kept for the thread to call when it holds none.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::Waker;

thread_local! {
    /// [`wake_deferred`] leaves nothing here to drop, so this needs no destructor, and can be used by another's.
    static DEFERRED: ManuallyDrop<Cell<Vec<Waker>>> = const { ManuallyDrop::new(Cell::new(Vec::new())) };
    static HAS_DEFERRED: Cell<bool> = const { Cell::new(false) };
}

/// Calls a host's waker. If that panics, the panic hook has reported it, and there is no task to throw it in.
pub fn wake_host(waker: Waker) {
    _ = catch_unwind(AssertUnwindSafe(|| waker.wake()));
}

pub(super) fn defer(waker: Waker) {
    DEFERRED.with(|deferred| {
        let mut wakers = deferred.take();
        wakers.push(waker);
        deferred.set(wakers);
    });
    HAS_DEFERRED.set(true);
}

/// Must follow each operation that can wake a mailbox's waiters, once it has released its locks. An operation with
/// exclusive access needs none, since a run that is still biased has shared no mailbox with a host.
#[inline]
pub(super) fn wake_deferred() {
    #[cold]
    fn wake_all() {
        HAS_DEFERRED.set(false);
        for waker in DEFERRED.with(|deferred| deferred.take()) {
            wake_host(waker);
        }
    }
    if HAS_DEFERRED.get() {
        wake_all();
    }
}
