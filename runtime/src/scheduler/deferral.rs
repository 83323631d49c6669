//! Tasks that wait for room, because they look like long computations.
//!
//! A worker that stays in plain code is *stuck*, and another thread takes its place. If that one took the next of a
//! crowd of long computations, there would soon be a thread for each. So once enough workers are stuck, a task is
//! *deferred* if it would go on from the same place in the program as a stuck one did. All other tasks still run.
//!
//! The *allowance* is how many stuck workers are enough. The monitor raises it, ever more slowly, while no deferred
//! task gets its turn, so tasks that spin for ever cannot hold the deferred ones up for good.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use crate::sync::Lock;
use crate::task::Task;
use crate::value::Handle;

/// So many more workers may be stuck before a task that has started is deferred. More keeps a server responsive
/// beside more slow requests, and costs a thread for each.
const EXTRA_FOR_RESUMING: usize = 8;

#[derive(Clone, Copy)]
pub(super) enum Lane {
    Resuming,
    Unstarted,
}

impl Lane {
    /// In order of priority.
    pub(super) const ALL: [Lane; 2] = [Lane::Resuming, Lane::Unstarted];
}

#[derive(Default)]
pub(super) struct Deferred {
    lanes: [Waiting; 2],
}

/// The two counts change only under the lock, and the monitor reads them without it.
#[derive(Default)]
struct Waiting {
    tasks: Lock<VecDeque<Handle<Task>>>,
    len: AtomicUsize,
    admitted: AtomicU64,
    allowance: AtomicUsize,
}

impl Deferred {
    pub(super) fn set_allowance(&self, allowance: usize, ceiling: usize) {
        self.lanes[Lane::Unstarted as usize].allowance.store(allowance, Relaxed);
        self.lanes[Lane::Resuming as usize].allowance.store(ceiling.min(allowance + EXTRA_FOR_RESUMING), Relaxed);
    }

    /// Whether a task of this lane may run while so many workers are stuck.
    pub(super) fn has_room(&self, lane: Lane, stuck: usize) -> bool {
        stuck == 0 || stuck < self.lanes[lane as usize].allowance.load(Relaxed)
    }

    pub(super) fn is_waiting(&self, lane: Lane) -> bool {
        self.lanes[lane as usize].len.load(Relaxed) > 0
    }

    pub(super) fn is_any_waiting(&self) -> bool {
        Lane::ALL.into_iter().any(|lane| self.is_waiting(lane))
    }

    /// How many tasks have left this lane to run.
    pub(super) fn admitted(&self, lane: Lane) -> u64 {
        self.lanes[lane as usize].admitted.load(Relaxed)
    }

    pub(super) fn push(&self, lane: Lane, task: Handle<Task>) {
        let waiting = &self.lanes[lane as usize];
        let mut tasks = waiting.tasks.lock();
        tasks.push_back(task);
        waiting.len.store(tasks.len(), Relaxed);
    }

    /// The first task for which there is room while so many workers are stuck.
    pub(super) fn admit(&self, stuck: usize) -> Option<Handle<Task>> {
        let lane = Lane::ALL.into_iter().find(|&lane| self.is_waiting(lane) && self.has_room(lane, stuck))?;
        let waiting = &self.lanes[lane as usize];
        let mut tasks = waiting.tasks.lock();
        let task = tasks.pop_front()?;
        waiting.len.store(tasks.len(), Relaxed);
        waiting.admitted.fetch_add(1, Relaxed);
        Some(task)
    }

    pub(super) fn take_all(&self) -> Vec<Handle<Task>> {
        let mut all = Vec::new();
        for waiting in &self.lanes {
            let mut tasks = waiting.tasks.lock();
            waiting.len.store(0, Relaxed);
            all.extend(std::mem::take(&mut *tasks));
        }
        all
    }
}
