//! A number that tasks take from until it is zero: the count of a latch, or a semaphore's unused permits.

use std::sync::atomic::{AtomicI64, Ordering::*};

use crate::sync::bias;

/// The count goes on below zero. No run lasts long enough to make it wrap.
pub struct Countdown(AtomicI64);

impl Countdown {
    pub fn new(count: i64) -> Countdown {
        Countdown(count.max(0).into())
    }

    pub(crate) fn count(&self) -> i64 {
        self.0.load(Acquire).max(0)
    }

    /// Takes one, and returns how many there were.
    #[inline]
    pub fn take(&self) -> i64 {
        bias::fetch_add(&self.0, -1, AcqRel).max(0)
    }
}
