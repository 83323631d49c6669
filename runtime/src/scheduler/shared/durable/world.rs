//! Stops all the workers between two turns, so that one of them can save a state that the whole program really is in.
//!
//! A worker is *in the world* from the moment that it looks for a task until it goes idle.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::{Condvar, Mutex};

use super::pacing::PATIENCE;

#[derive(Default)]
pub(crate) struct World {
    /// How many workers are in the world.
    present: Mutex<usize>,
    on_change: Condvar,
    /// This changes only under the lock.
    is_stopping: AtomicBool,
}

impl World {
    #[inline]
    pub(crate) fn is_stopping(&self) -> bool {
        self.is_stopping.load(Relaxed)
    }

    pub(crate) fn enter(&self) {
        let mut present = self.present.lock();
        while self.is_stopping() {
            self.on_change.wait(&mut present);
        }
        *present += 1;
    }

    pub(crate) fn leave(&self) {
        let mut present = self.present.lock();
        *present -= 1;
        if self.is_stopping() {
            self.on_change.notify_all();
        }
    }

    /// Calls `alone` once every other worker has left, and `hurry` while one has not. Nothing is called if another worker is
    /// stopping the world. `gives_up` ends the wait, since a worker that ends the run may never leave.
    pub(crate) fn stop(&self, hurry: impl FnOnce(), gives_up: impl Fn() -> bool, alone: impl FnOnce()) {
        let mut present = self.present.lock();
        if self.is_stopping.swap(true, Relaxed) {
            return;
        } else if *present > 1 {
            hurry();
        }
        while *present > 1 && !gives_up() {
            self.on_change.wait_for(&mut present, PATIENCE);
        }
        drop(present);
        if !gives_up() {
            alone();
        }
        let _present = self.present.lock();
        self.is_stopping.store(false, Relaxed);
        self.on_change.notify_all();
    }
}
