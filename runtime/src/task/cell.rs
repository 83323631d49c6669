//! A cell: a value that tasks share behind a lock, which `Cell.update` holds while it runs plain code.
//!
//! Plain code cannot pause, so the lock is released on the thread that took it, and a worker that finds it taken can
//! sleep. The lock is eventually fair, so a task that updates in a loop does not starve the others. A worker holds at
//! most one such lock and takes no other meanwhile, which rules out a deadlock.

use std::sync::Arc;

use parking_lot::{ArcMutexGuard, Mutex, RawMutex};

use crate::failure::{Failure, Fallible, Site};
use crate::report::{Identity, Kind, Number, Reporter};
use crate::value::{SharedValue, ValueRef};

/// The object behind a script's `Cell`. An unlocked cell lacks its value only once its run has been stopped.
pub struct Cell {
    value: Arc<Mutex<Option<SharedValue>>>,
    number: Number,
    made_at: Site,
}

/// The lock of a cell whose value has been moved out. A stop skips the end of an update, and the lock is then released
/// when its worker drops this guard.
pub struct CellGuard(ArcMutexGuard<RawMutex, Option<SharedValue>>);

impl Cell {
    #[expect(clippy::arc_with_non_send_sync, reason = "the handle around it passes between the workers of a run")]
    #[inline]
    pub fn new(value: SharedValue, made_at: Site) -> Cell {
        Cell { value: Arc::new(Mutex::new(Some(value))), number: Number::default(), made_at }
    }

    /// Returns a cell that lacks its value until a durable run has restored that.
    #[expect(clippy::arc_with_non_send_sync, reason = "the handle around it passes between the workers of a run")]
    pub(crate) fn unfilled(made_at: Site) -> Cell {
        Cell { value: Arc::new(Mutex::new(None)), number: Number::default(), made_at }
    }

    pub(crate) fn made_at(&self) -> Site {
        self.made_at
    }

    pub(crate) fn identity(&self, reporter: &Reporter) -> Identity {
        reporter.numbers.identify(Kind::Cell, &self.number, self.made_at)
    }

    /// Passes the value to `visit`, unless the cell is locked.
    pub(crate) fn peek(&self, visit: impl FnOnce(ValueRef<'_>)) {
        if let Some(Some(value)) = self.value.try_lock().as_deref() {
            visit(value.borrow());
        }
    }

    /// Removes the value, for the caller to drop.
    pub(crate) fn take_if_unlocked(&self) -> Option<SharedValue> {
        self.value.try_lock()?.take()
    }

    #[inline]
    pub fn get(&self) -> Fallible<SharedValue> {
        self.value.lock().clone().ok_or_else(Failure::cancel)
    }

    #[inline]
    pub fn set(&self, value: SharedValue) {
        // Freeing the old value may take long, so it follows the release of the lock.
        let old = self.value.lock().replace(value);
        drop(old);
    }

    /// Locks the cell, and moves its value out.
    #[inline]
    pub fn take(&self) -> Fallible<(CellGuard, SharedValue)> {
        let mut guard = self.value.lock_arc();
        let value = guard.take().ok_or_else(Failure::cancel)?;
        Ok((CellGuard(guard), value))
    }
}

impl CellGuard {
    /// Moves a value into the cell, and unlocks it.
    #[inline]
    pub fn put(mut self, value: SharedValue) {
        *self.0 = Some(value);
    }
}
