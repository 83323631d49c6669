//! The handles of a run that could be part of a cycle, such as a mailbox that is sent to itself.
//!
//! Reference counts never free a cycle, so a run that is torn down empties each of these handles. Only a handle whose
//! type can reach itself is listed, and most programs have none.

use crate::sync::{Lock, bias};
use crate::task::{Cell, Mailbox, Task};
use crate::value::{Handle, ThrownValue, WeakRef};

/// The value of a handle that holds script values and can be changed.
pub trait BreakCycles: 'static {
    /// Removes all the script values, for the caller to drop.
    fn take_values(&self) -> impl Sized + use<Self>;
}

impl BreakCycles for Mailbox {
    fn take_values(&self) -> impl Sized + use<> {
        self.take_messages()
    }
}

impl BreakCycles for Cell {
    fn take_values(&self) -> impl Sized + use<> {
        self.take_if_unlocked()
    }
}

impl BreakCycles for Task {
    fn take_values(&self) -> impl Sized + use<> {
        Task::take_values(self)
    }
}

impl BreakCycles for ThrownValue {
    fn take_values(&self) -> impl Sized + use<> {
        self.take()
    }
}

trait Listed {
    fn is_alive(&self) -> bool;

    fn empty(&self);
}

impl<T: BreakCycles> Listed for Handle<WeakRef<T>> {
    fn is_alive(&self) -> bool {
        self.with(|_| ()).is_some()
    }

    fn empty(&self) {
        // The values may hold the handle itself, whose drop takes the lock that `with` holds.
        let values = self.with(T::take_values);
        drop(values);
    }
}

#[derive(Default)]
pub(crate) struct Cycles(Lock<Vec<Box<dyn Listed>>>);

impl Cycles {
    #[cold]
    pub(crate) fn new_handle<T: BreakCycles>(&self, value: T) -> Handle<T> {
        let (handle, weak) = Handle::with_weak_ref(value);
        let mut listed = self.0.lock();
        // Dead entries are removed only when the list is full, and it is then left half empty, so the cost is amortised.
        if listed.len() == listed.capacity() {
            listed.retain(|entry| entry.is_alive());
            let alive = listed.len();
            listed.reserve(alive);
        }
        listed.push(Box::new(weak));
        handle
    }

    pub(super) fn break_all(&self) {
        bias::renounce();
        let listed = std::mem::take(&mut *self.0.lock());
        for entry in listed {
            entry.empty();
        }
    }
}

impl Drop for Cycles {
    fn drop(&mut self) {
        self.break_all();
    }
}
