//! A script's `Mutex`, which is a mailbox that holds the value while no task does. It also notes who has taken that.

use std::sync::atomic::Ordering::Relaxed;

use super::current::Progress;
use super::record::Mailbox;
use super::schedule::{Executor, Schedule};
use crate::failure::{Fallible, Site};
use crate::value::{Handle, SharedValue};

impl Handle<Mailbox> {
    #[inline(always)]
    pub fn lock_mutex(&self, worker: &mut impl Executor) -> Fallible<Progress<SharedValue>> {
        let progress = self.get(worker)?;
        if let Progress::Paused = progress {
            worker.parts().1.watch_for_cycles();
        }
        Ok(progress)
    }
}

impl Mailbox {
    #[inline(always)]
    pub fn note_holder(&self, id: i64, taken_at: Site) {
        self.taken_at.store(taken_at.0, Relaxed);
        self.holder.store(id, Relaxed);
    }

    #[inline(always)]
    pub fn unlock_mutex(&self, worker: &mut impl Executor, value: SharedValue) {
        self.holder.store(0, Relaxed);
        self.try_put(worker, value);
    }

    /// Returns the id of the task that holds the mutex, and where that task took it.
    pub(crate) fn holder(&self) -> Option<(i64, Site)> {
        let id = self.holder.load(Relaxed);
        (id != 0).then(|| (id, Site(self.taken_at.load(Relaxed))))
    }
}
