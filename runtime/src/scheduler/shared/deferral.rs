//! Tasks that wait for room, because they look like long computations.
//!
//! A worker that stays in plain code is *pinned*, and another thread takes its place. If that one took the next of a
//! crowd of long computations, there would soon be a thread for each. So a task is *deferred* while enough workers are
//! pinned in turns that went on from the same [`ResumePoint`] as it would. All other tasks still run.
//!
//! The *allowance* is how many are enough. The monitor raises it, ever more slowly, while some deferred tasks get no
//! turn, so tasks that spin for ever cannot hold their like up for good.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use crate::fiber::ResumePoint;
use crate::sync::Lock;
use crate::task::Task;
use crate::value::Handle;

/// What is added to the allowance for [`Lane::Urgent`]. More keeps a server responsive beside more slow requests, and
/// costs a thread for each.
const EXTRA_FOR_URGENT: usize = 8;

/// One in so many urgent tasks is the oldest and not the newest, so that none starves under a steady overload.
const OLDEST_EVERY: u64 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lane {
    /// New tasks that were queued behind a pinned one, as a crowd that is spawned together is. The oldest goes first.
    /// A [latecomer](Deferred::is_latecomer) is not of that crowd.
    Batch,
    /// Any other task, such as one that a request has woken. The newest goes first, since those before it are likely to be
    /// the slow ones.
    Urgent,
}

/// Nothing is deferred before a run has two workers, so any thread may take the lock once `is_any` is set.
#[derive(Default)]
pub(crate) struct Deferred {
    allowance: AtomicUsize,
    /// With this many workers pinned anywhere, no like task runs, so that threads are left for the others.
    ceiling: AtomicUsize,
    /// No queue is empty, and the one that was served last is at the back.
    queues: Lock<VecDeque<Queue>>,
    is_any: AtomicBool,
}

struct Queue {
    point: ResumePoint,
    lane: Lane,
    tasks: VecDeque<Handle<Task>>,
    admitted: u64,
    /// When a task last left the queue, or else when the queue was made.
    moved_at: u64,
    /// The id of the newest task of the run when the queue was made.
    newest_id: i64,
}

impl Deferred {
    pub(crate) fn set_limits(&self, allowance: usize, ceiling: usize) {
        self.allowance.store(allowance, Relaxed);
        self.ceiling.store(ceiling, Relaxed);
    }

    pub(crate) fn is_any(&self) -> bool {
        self.is_any.load(Relaxed)
    }

    fn allowance(&self, lane: Lane) -> usize {
        self.allowance.load(Relaxed) + if lane == Lane::Urgent { EXTRA_FOR_URGENT } else { 0 }
    }

    /// Whether some task of this lane would be deferred while so many workers are pinned.
    pub(crate) fn may_defer(&self, lane: Lane, pinned: usize) -> bool {
        pinned > 0 && pinned >= self.allowance(lane).min(self.ceiling.load(Relaxed))
    }

    /// Whether a task may go on from a point, if besides the pinned workers `others` may be about to be pinned there.
    pub(crate) fn has_room(&self, point: ResumePoint, lane: Lane, pinned_at: &[ResumePoint], others: usize) -> bool {
        let alike = pinned_at.iter().filter(|&&other| other == point).count();
        alike == 0 || (alike + others < self.allowance(lane) && pinned_at.len() < self.ceiling.load(Relaxed))
    }

    pub(crate) fn has_room_for_any(&self, pinned_at: &[ResumePoint], others: usize) -> bool {
        self.is_any()
            && self.queues.lock().iter().any(|queue| self.has_room(queue.point, queue.lane, pinned_at, others))
    }

    /// Returns the earliest time at which a queue last moved.
    pub(crate) fn still_since(&self) -> Option<u64> {
        if self.is_any() { self.queues.lock().iter().map(|queue| queue.moved_at).min() } else { None }
    }

    /// Whether tasks like this one were deferred already when it was spawned. In their batch it would wait for them all.
    pub(crate) fn is_latecomer(&self, point: ResumePoint, id: i64) -> bool {
        self.is_any() && self.queues.lock().iter().any(|queue| queue.point == point && queue.newest_id < id)
    }

    pub(crate) fn push(&self, point: ResumePoint, lane: Lane, task: Handle<Task>, now: u64, newest_id: i64) {
        let mut queues = self.queues.lock();
        match queues.iter_mut().find(|queue| queue.point == point && queue.lane == lane) {
            Some(queue) => queue.tasks.push_back(task),
            None => {
                queues.push_back(Queue { point, lane, tasks: [task].into(), admitted: 0, moved_at: now, newest_id })
            }
        }
        self.is_any.store(true, Relaxed);
    }

    /// Takes one task for which there is room.
    pub(crate) fn admit(&self, pinned_at: &[ResumePoint], now: u64) -> Option<Handle<Task>> {
        let mut queues = self.queues.lock();
        let position = queues.iter().position(|queue| self.has_room(queue.point, queue.lane, pinned_at, 0))?;
        let mut queue = queues.remove(position)?;
        queue.admitted += 1;
        queue.moved_at = now;
        let takes_oldest = queue.lane == Lane::Batch || queue.admitted.is_multiple_of(OLDEST_EVERY);
        let task = if takes_oldest { queue.tasks.pop_front() } else { queue.tasks.pop_back() };
        if !queue.tasks.is_empty() {
            queues.push_back(queue);
        }
        self.is_any.store(!queues.is_empty(), Relaxed);
        task
    }

    /// Takes the tasks that are wanted, wherever they wait. `is_wanted` is called outside the lock.
    pub(crate) fn take_if(&self, is_wanted: impl Fn(&Task) -> bool) -> Vec<Handle<Task>> {
        let sifted = std::mem::take(&mut *self.queues.lock());
        let mut taken = Vec::new();
        for mut queue in sifted {
            let (wanted, kept): (Vec<_>, Vec<_>) = queue.tasks.into_iter().partition(|task| is_wanted(task));
            taken.extend(wanted);
            queue.tasks = kept.into();
            if !queue.tasks.is_empty() {
                self.queues.lock().push_back(queue);
            }
        }
        let queues = self.queues.lock();
        self.is_any.store(!queues.is_empty(), Relaxed);
        taken
    }
}
