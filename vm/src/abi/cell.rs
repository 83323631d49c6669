//! A cell: a value that tasks share behind a lock, which `Cell.update` holds while it runs plain code.
//!
//! Plain code cannot pause, so the lock is released on the thread that took it, and a worker that finds it taken can
//! sleep. The lock is eventually fair, so a task that updates in a loop does not starve the others. A worker holds at
//! most one such lock and takes no other meanwhile, which rules out a deadlock.

use std::sync::Arc;

use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::scheduler::BreakCycles;
use kl_runtime::value::SharedValue;
use parking_lot::{ArcMutexGuard, Mutex, RawMutex};

use super::signature::HandleType;

/// The object behind a script's `Cell`. An unlocked cell lacks its value only once its run has been stopped.
pub(crate) struct Cell(Arc<Mutex<Option<SharedValue>>>);

/// The lock of a cell whose value has been moved out. A stop skips the end of an update, and the lock is then released
/// when its worker drops this guard.
pub(crate) struct CellGuard(ArcMutexGuard<RawMutex, Option<SharedValue>>);

impl HandleType for Cell {
    const NAME: &str = "Cell";
}

impl BreakCycles for Cell {
    fn take_values(&self) -> impl Sized + use<> {
        self.0.try_lock()?.take()
    }
}

impl Cell {
    #[expect(clippy::arc_with_non_send_sync, reason = "the handle around it passes between the workers of a run")]
    pub(crate) fn new(value: SharedValue) -> Cell {
        Cell(Arc::new(Mutex::new(Some(value))))
    }

    pub(crate) fn get(&self) -> Fallible<SharedValue> {
        self.0.lock().clone().ok_or_else(Failure::cancel)
    }

    pub(crate) fn set(&self, value: SharedValue) {
        // Freeing the old value may take long, so it follows the release of the lock.
        let old = self.0.lock().replace(value);
        drop(old);
    }

    /// Locks the cell, and moves its value out.
    pub(crate) fn take(&self) -> Fallible<(CellGuard, SharedValue)> {
        let mut guard = self.0.lock_arc();
        let value = guard.take().ok_or_else(Failure::cancel)?;
        Ok((CellGuard(guard), value))
    }
}

impl CellGuard {
    /// Moves a value into the cell, and unlocks it.
    pub(crate) fn put(mut self, value: SharedValue) {
        *self.0 = Some(value);
    }
}
