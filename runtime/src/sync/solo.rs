//! Read-modify-write without the bus lock, for as long as one thread runs every task.
//!
//! A locked instruction costs as much as a whole task switch, and a message needs about ten. So the first worker of
//! a run does each as a plain load and store, with its `busy` flag up. Before any other thread may touch a task, a
//! mailbox or a script's value, it calls [`Solo::end`]: that withdraws the permission, has the kernel put a memory
//! barrier on every thread, and waits for the flag to drop. The worker pays for no fence, and need not cooperate, so
//! it may be stuck in plain code.
//!
//! A thread that is not a worker must therefore hold no script value. It reaches a task through a `Waker`.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering, Ordering::*, compiler_fence};

pub(crate) struct Solo {
    allowed: AtomicBool,
    busy: AtomicBool,
    ended: std::sync::Once,
}

thread_local! {
    static CURRENT: Cell<*const Solo> = const { Cell::new(ptr::null()) };
}

impl Solo {
    pub(crate) fn new() -> Solo {
        Solo { allowed: barrier::register().into(), busy: false.into(), ended: std::sync::Once::new() }
    }

    /// Runs `body` as the one thread that has the permission.
    pub(crate) fn perform(&self, body: impl FnOnce()) {
        struct Leave;
        impl Drop for Leave {
            fn drop(&mut self) {
                CURRENT.set(ptr::null());
            }
        }
        let _leave = Leave;
        CURRENT.set(self);
        body();
    }

    /// Once this returns, every read-modify-write is atomic, for good.
    pub(crate) fn end(&self) {
        self.ended.call_once(|| {
            if self.allowed.swap(false, SeqCst) {
                barrier::on_every_thread();
                while self.busy.load(Acquire) {
                    std::thread::yield_now();
                }
            }
        });
    }
}

/// Runs `plain` if no other thread can interfere, and `atomic` otherwise.
#[inline(always)]
pub(super) fn either<T>(plain: impl FnOnce() -> T, atomic: impl FnOnce() -> T) -> T {
    // SAFETY: the pointer is set only inside `perform`, which borrows what it points to.
    if let Some(solo) = unsafe { CURRENT.get().as_ref() } {
        solo.busy.store(true, Relaxed);
        compiler_fence(SeqCst);
        if solo.allowed.load(Relaxed) {
            let result = plain();
            solo.busy.store(false, Release);
            return result;
        }
        std::hint::cold_path();
        solo.busy.store(false, Release);
        CURRENT.set(ptr::null());
    }
    atomic()
}

/// [`AtomicI64::fetch_add`], for a number that only workers change.
#[inline(always)]
pub(crate) fn fetch_add(number: &AtomicI64, change: i64, order: Ordering) -> i64 {
    let plain = || {
        let before = number.load(Relaxed);
        number.store(before.wrapping_add(change), Relaxed);
        before
    };
    either(plain, || number.fetch_add(change, order))
}

#[cfg(target_os = "linux")]
mod barrier {
    const PRIVATE_EXPEDITED: libc::c_int = 1 << 3;
    const REGISTER_PRIVATE_EXPEDITED: libc::c_int = 1 << 4;

    fn membarrier(command: libc::c_int) -> bool {
        // SAFETY: the call takes no pointer, and changes no memory.
        unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
    }

    /// It is instant while the process has one thread, and takes milliseconds later.
    pub(super) fn register() -> bool {
        membarrier(REGISTER_PRIVATE_EXPEDITED)
    }

    /// Once registered, it fails only while the kernel is short of memory.
    pub(super) fn on_every_thread() {
        while !membarrier(PRIVATE_EXPEDITED) {
            std::thread::yield_now();
        }
    }
}

/// Without such a barrier the permission is never given.
#[cfg(not(target_os = "linux"))]
mod barrier {
    pub(super) fn register() -> bool {
        false
    }

    pub(super) fn on_every_thread() {}
}
