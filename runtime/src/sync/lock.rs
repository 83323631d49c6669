//! The lock of tasks, mailboxes and queues: one byte, held for nanoseconds, and released by a plain store.
#![expect(unsafe_code, reason = "a lock hands out its contents")]

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering::*};

use super::bias::{self, Access};

/// Longer spins ride out a holder on another core; shorter ones give way sooner to one that has lost its core.
const SPINS: u32 = 100;

/// Until the run's bias is [revoked](bias::Bias::revoke), only its first worker may take a lock.
#[derive(Default)]
pub(crate) struct Lock<T> {
    held: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only through a guard, and there is one guard at a time.
unsafe impl<T: Send> Sync for Lock<T> {}

pub(crate) struct Guard<'a, T>(&'a Lock<T>, PhantomData<&'a mut T>);

impl<T> Lock<T> {
    #[inline]
    pub(crate) fn new(value: T) -> Lock<T> {
        Lock { held: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    #[inline(always)]
    pub(crate) fn lock_as<'a>(&'a self, access: Access<'a>) -> Guard<'a, T> {
        if access.is_exclusive() && !cfg!(debug_assertions) { Guard(self, PhantomData) } else { self.lock() }
    }

    #[inline(always)]
    pub(crate) fn lock(&self) -> Guard<'_, T> {
        let alone = || {
            debug_assert!(!self.held.load(Relaxed), "a thread takes no lock twice");
            self.held.store(true, Relaxed);
        };
        bias::either(alone, || {
            if self.held.swap(true, Acquire) {
                contend(&self.held);
            }
        });
        Guard(self, PhantomData)
    }
}

#[cold]
fn contend(held: &AtomicBool) {
    let mut spins = 0;
    while held.load(Relaxed) || held.swap(true, Acquire) {
        if spins < SPINS {
            spins += 1;
            std::hint::spin_loop();
        } else {
            std::thread::yield_now();
        }
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: a lock has one guard at a time, and the reference borrows this one.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: a lock has one guard at a time, and the reference borrows this one.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.held.store(false, Release);
    }
}
