//! Biased locking: read-modify-write without the bus lock, for as long as one thread runs every task.
//!
//! A locked instruction costs as much as a whole task switch, and a message needs about ten. So a run is *biased* to its
//! first worker, which does each as a plain load and store. Before any other thread may touch a task, a mailbox or a
//! script's value, it calls [`Bias::revoke`], as [`revocation`](super::revocation) describes. The worker pays for no
//! fence, and need not cooperate, so it may stay in plain code.
//!
//! The commonest operations ask only once: within a [`Section`], taking a lock is no instruction at all.
//!
//! While a run is biased, a thread that is not its worker must hold no value of it, and reaches a task through a `Waker`.
#![expect(unsafe_code, reason = "one thread reaches another's thread-local flags")]

use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering, Ordering::*, compiler_fence};

use parking_lot::Mutex;

use super::revocation::{self, Activity, Primitives};
use crate::sys::barrier;

pub(crate) struct Bias(Mutex<Owner>);

enum Owner {
    Unclaimed,
    /// The run is biased to the thread that has these flags.
    Held(NonNull<Flags>),
    Revoked,
}

// SAFETY: the flags are atomic, and their thread takes the pointer back before it ends.
unsafe impl Send for Owner {}

type Flags = revocation::Flags<Hardware>;

struct Hardware;

impl Primitives for Hardware {
    type Flag = AtomicBool;

    #[inline(always)]
    fn load(flag: &AtomicBool, order: Ordering) -> bool {
        flag.load(order)
    }

    #[inline(always)]
    fn store(flag: &AtomicBool, value: bool, order: Ordering) {
        flag.store(value, order);
    }

    #[inline(always)]
    fn light_barrier() {
        compiler_fence(SeqCst);
    }

    fn heavy_barrier() {
        barrier::on_every_thread();
    }

    fn yield_now() {
        std::thread::yield_now();
    }
}

thread_local! {
    static FLAGS: Flags = const { Flags::new(AtomicBool::new(false), [const { AtomicBool::new(false) }; 2]) };
}

impl Bias {
    pub(crate) fn new() -> Bias {
        Bias(Mutex::new(if barrier::register() { Owner::Unclaimed } else { Owner::Revoked }))
    }

    /// Runs `body` with the bias, unless that has been claimed or revoked.
    pub(crate) fn run_as_owner(&self, body: impl FnOnce()) {
        struct Leave<'a>(&'a Bias);
        impl Drop for Leave<'_> {
            fn drop(&mut self) {
                FLAGS.with(|flags| flags.set_allowed(false));
                *self.0.0.lock() = Owner::Revoked;
            }
        }
        let mut owner = self.0.lock();
        let _leave = matches!(*owner, Owner::Unclaimed).then(|| {
            FLAGS.with(|flags| {
                flags.set_allowed(true);
                *owner = Owner::Held(flags.into());
            });
            Leave(self)
        });
        drop(owner);
        body();
    }

    /// Once this returns, every read-modify-write is atomic, for good.
    pub(crate) fn revoke(&self) {
        let mut owner = self.0.lock();
        if let Owner::Held(flags) = std::mem::replace(&mut *owner, Owner::Revoked) {
            // SAFETY: the flags last as long as their thread, which cannot leave `run_as_owner` while this lock is held.
            unsafe { flags.as_ref() }.revoke();
        }
    }
}

/// Makes the calling thread use atomic instructions from now on, whichever run it may be the first worker of.
#[inline]
pub(crate) fn renounce() {
    flags().set_allowed(false);
}

#[inline(always)]
fn flags<'a>() -> &'a Flags {
    // SAFETY: the flags have no destructor, so they last as long as this thread.
    unsafe { FLAGS.with(|flags| NonNull::from(flags)).as_ref() }
}

/// While a section lasts, no other thread touches a task, a mailbox or a value. Sections do not nest.
pub struct Section(PhantomData<*mut ()>);

/// How an operation takes locks and counts references. The operation is written once, and compiled for each kind.
#[derive(Clone, Copy)]
pub enum Access<'a> {
    /// The borrow proves that a section is open.
    Exclusive(&'a Section),
    Shared,
}

impl Section {
    #[inline(always)]
    pub(crate) fn enter() -> Option<Section> {
        let is_exclusive = flags().enter(Activity::Section);
        // A section that is not returned is dropped here, and so lowers the flag.
        let section = Section(PhantomData);
        is_exclusive.then_some(section)
    }
}

impl Drop for Section {
    #[inline(always)]
    fn drop(&mut self) {
        flags().leave(Activity::Section);
    }
}

impl Access<'_> {
    #[inline(always)]
    pub(crate) fn is_exclusive(self) -> bool {
        matches!(self, Access::Exclusive(_))
    }

    /// Does [`AtomicI64::fetch_add`] on a number that other threads change only once the bias is revoked.
    #[inline(always)]
    pub(crate) fn fetch_add(self, number: &AtomicI64, change: i64, order: Ordering) -> i64 {
        let plain = || {
            let before = number.load(Relaxed);
            number.store(before.wrapping_add(change), Relaxed);
            before
        };
        if self.is_exclusive() { plain() } else { either(plain, || number.fetch_add(change, order)) }
    }
}

/// Runs `plain` if no other thread can interfere, and `atomic` otherwise.
#[inline(always)]
pub(super) fn either<T>(plain: impl FnOnce() -> T, atomic: impl FnOnce() -> T) -> T {
    let flags = flags();
    if flags.enter(Activity::Update) {
        let result = plain();
        flags.leave(Activity::Update);
        return result;
    }
    // A jump is nothing beside a locked instruction.
    std::hint::cold_path();
    flags.leave(Activity::Update);
    atomic()
}

#[inline(always)]
pub(crate) fn fetch_add(number: &AtomicI64, change: i64, order: Ordering) -> i64 {
    Access::Shared.fetch_add(number, change, order)
}
