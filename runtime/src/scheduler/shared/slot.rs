//! What other threads can see of one worker: its run queue, the registry of the tasks that it spawned, and its counters.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::interrupt::Interrupt;
use super::registry::TaskRegistry;
use super::run_queue::RunQueue;
use crate::fiber::ResumePoint;
use crate::memory::LabelSlot;
use crate::sync::Lock;

/// A slot is aligned so that no two workers write to one pair of cache lines.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct WorkerSlot {
    pub(crate) queue: RunQueue,
    pub(crate) counters: Counters,
    pub(crate) interrupt: Interrupt,
    /// The task of the latest turn.
    pub(crate) label: Arc<LabelSlot>,
    /// The [`ResumePoint`] that the latest turn went on from. A run's only worker does not keep this up to date.
    resumed_at: AtomicU64,
    pub(crate) is_idle: AtomicBool,
    /// The monitor has found that the worker has been in one task for too long.
    is_pinned: AtomicBool,
    /// The worker has retired. The slot stays, with its registry, for the next worker that starts.
    pub(crate) is_vacant: AtomicBool,
    pub(crate) registry: Lock<TaskRegistry>,
}

#[derive(Default)]
pub(crate) struct Counters {
    /// The turns that have begun.
    pub(crate) switches: Counter,
    /// The turns that ended otherwise than in a pause that a real run would have had.
    pub(crate) other_stops: Counter,
    /// The sends, whether they waited or not.
    pub(crate) messages: Counter,
    pub(crate) preemptions: Counter,
    pub(crate) steals: Counter,
    /// The delays that were not the running task's doing.
    pub(crate) discounted_delays: Counter,
}

/// Only the slot's own worker adds to a counter, so that needs no locked instruction.
#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub(crate) fn increment(&self) {
        self.0.store(self.get() + 1, Relaxed);
    }

    #[inline]
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

impl WorkerSlot {
    #[inline(always)]
    pub(crate) fn note_resumption(&self, point: ResumePoint) {
        self.resumed_at.store(point.0, Relaxed);
    }

    /// Returns where the worker's turn went on from, if the worker is pinned.
    pub(crate) fn pinned_at(&self) -> Option<ResumePoint> {
        self.is_pinned.load(Relaxed).then(|| ResumePoint(self.resumed_at.load(Relaxed)))
    }

    pub(crate) fn set_pinned(&self, is_pinned: bool) {
        self.is_pinned.store(is_pinned, Relaxed);
    }

    /// Returns whether the worker was pinned.
    pub(crate) fn clear_pinned(&self) -> bool {
        self.is_pinned.load(Relaxed) && self.is_pinned.swap(false, Relaxed)
    }

    /// Drops all the tasks in the run queue and in the registry.
    pub(super) fn clear(&self) {
        self.queue.clear();
        let registry = std::mem::take(&mut *self.registry.lock());
        drop(registry);
    }
}
