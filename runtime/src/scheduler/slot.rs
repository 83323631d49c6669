//! What other threads can see of one worker: its queue, the roll of the tasks that it spawned, and its counters.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::interrupt::Interrupt;
use super::paged::Paged;
use crate::fiber::ResumePoint;
use crate::memory::LabelSlot;
use crate::sync::{Access, Lock};
use crate::task::Task;
use crate::value::Handle;

/// Stealing more at a time means fewer thefts, and holds up the victim for longer.
const MAX_STOLEN: u64 = 4096;

/// Aligned so that no two workers write to one pair of cache lines.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct WorkerSlot {
    queue: Lock<Queue>,
    /// The length of the queue. It changes only under the queue's lock, and anyone may read it.
    waiting: AtomicU64,
    pub(super) switches: Counter,
    /// The turns that ended otherwise than in a pause that a real run would have had.
    pub(super) other_stops: Counter,
    /// Sends, whether they waited or not.
    pub(super) messages: Counter,
    pub(super) preemptions: Counter,
    pub(super) steals: Counter,
    /// The delays that were not the running task's doing.
    pub(super) discounted_delays: Counter,
    pub(super) interrupt: Interrupt,
    /// The task of the latest turn.
    pub(super) label: LabelSlot,
    /// The [`ResumePoint`] that the latest turn went on from. A worker that is alone does not keep it up to date.
    resumed_at: AtomicU64,
    pub(super) is_idle: AtomicBool,
    /// The monitor's finding that the worker has been in one task for too long.
    stuck: AtomicBool,
    /// The worker has retired. The seat stays, with its roll, for the next one that starts.
    pub(super) is_vacant: AtomicBool,
    pub(super) registry: Lock<TaskRegistry>,
}

// SAFETY: its tasks are reached only through its locks, under the same rules as those of the `Shared` that it is in.
unsafe impl Send for WorkerSlot {}
// SAFETY: all else in it is atomic.
unsafe impl Sync for WorkerSlot {}

#[derive(Default)]
struct Queue {
    /// A task that found the queue empty. Along a chain of messages each one does, and this costs it least.
    head: Option<Handle<Task>>,
    rest: VecDeque<Handle<Task>>,
}

impl Queue {
    #[inline(always)]
    fn pop(&mut self) -> Option<Handle<Task>> {
        self.head.take().or_else(|| self.rest.pop_front())
    }
}

/// Only the seat's own worker adds to it.
#[derive(Default)]
pub(super) struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub(super) fn increment(&self) {
        self.0.store(self.get() + 1, Relaxed);
    }

    #[inline]
    pub(super) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

impl WorkerSlot {
    #[inline]
    pub(super) fn waiting(&self) -> u64 {
        self.waiting.load(Relaxed)
    }

    #[inline(always)]
    pub(super) fn note_resumption(&self, point: ResumePoint) {
        self.resumed_at.store(point.0, Relaxed);
    }

    /// If the worker is stuck, where its turn went on from.
    pub(super) fn stuck_at(&self) -> Option<ResumePoint> {
        self.stuck.load(Relaxed).then(|| ResumePoint(self.resumed_at.load(Relaxed)))
    }

    pub(super) fn set_stuck(&self, is_stuck: bool) {
        self.stuck.store(is_stuck, Relaxed);
    }

    /// Tells whether the worker was stuck.
    pub(super) fn clear_stuck(&self) -> bool {
        self.stuck.load(Relaxed) && self.stuck.swap(false, Relaxed)
    }

    /// Lets go of all the tasks in the queue and on the roll.
    pub(super) fn clear(&self) {
        let tasks = (std::mem::take(&mut *self.queue.lock()), std::mem::take(&mut *self.registry.lock()));
        self.waiting.store(0, Relaxed);
        drop(tasks);
    }

    /// Only the seat's own worker adds to its queue, so a resting worker's is empty.
    #[inline(always)]
    pub(super) fn push(&self, task: Handle<Task>, access: Access<'_>) {
        let mut queue = self.queue.lock_as(access);
        let before = self.waiting();
        self.waiting.store(before + 1, Relaxed);
        if before == 0 { std::mem::forget(queue.head.replace(task)) } else { queue.rest.push_back(task) }
    }

    #[inline(always)]
    pub(super) fn pop(&self, access: Access<'_>) -> Option<Handle<Task>> {
        let mut queue = self.queue.lock_as(access);
        let task = queue.pop()?;
        self.waiting.store(self.waiting() - 1, Relaxed);
        Some(task)
    }

    /// A push and then a pop.
    #[inline(always)]
    pub(super) fn rotate(&self, task: Handle<Task>, access: Access<'_>) -> Handle<Task> {
        let mut queue = self.queue.lock_as(access);
        let Some(first) = queue.pop() else { return task };
        queue.rest.push_back(task);
        first
    }

    /// For a thief.
    pub(super) fn take_older_half(&self) -> Vec<Handle<Task>> {
        let mut queue = self.queue.lock();
        let count = self.waiting().div_ceil(2).min(MAX_STOLEN);
        self.waiting.store(self.waiting() - count, Relaxed);
        (0..count).map_while(|_| queue.pop()).collect()
    }

    /// As [`WorkerSlot::push`], for many tasks.
    pub(super) fn extend(&self, tasks: Vec<Handle<Task>>) {
        let mut queue = self.queue.lock();
        self.waiting.store(self.waiting() + tasks.len() as u64, Relaxed);
        queue.rest.extend(tasks);
    }
}

/// Unfinished tasks, each in a slot that it remembers.
#[derive(Default)]
pub(super) struct TaskRegistry {
    slots: Paged<Option<Handle<Task>>>,
    vacant: Paged<u32>,
}

impl TaskRegistry {
    /// Lists the task that `create` makes for a slot.
    #[inline]
    pub(super) fn insert(&mut self, create: impl FnOnce(u32) -> Handle<Task>) -> Handle<Task> {
        let entry = self.vacant.pop_back().unwrap_or_else(|| {
            self.slots.push_back(None);
            self.slots.len() as u32 - 1
        });
        self.slots[entry as usize].insert(create(entry)).clone()
    }

    #[inline]
    pub(super) fn remove(&mut self, entry: u32) -> Option<Handle<Task>> {
        self.vacant.push_back(entry);
        self.slots[entry as usize].take()
    }

    pub(super) fn get(&self, entry: u32) -> Option<Handle<Task>> {
        if entry as usize >= self.slots.len() { None } else { self.slots[entry as usize].clone() }
    }

    pub(super) fn tasks(&self) -> impl Iterator<Item = &Handle<Task>> {
        (0..self.slots.len()).filter_map(|entry| self.slots[entry].as_ref())
    }
}
