//! A worker's FIFO queue of tasks that are ready to run. Only that worker adds to it, and any worker may take from it.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::sync::{Access, Lock};
use crate::task::Task;
use crate::task::record::fill;
use crate::value::Handle;

/// Stealing more at a time means fewer thefts, and holds up the victim for longer.
const MAX_STOLEN: u64 = 4096;

#[derive(Default)]
pub(crate) struct RunQueue {
    tasks: Lock<Tasks>,
    /// The length changes only under the lock, and anyone may read it.
    len: AtomicU64,
}

#[derive(Default)]
struct Tasks {
    /// A task that found the queue empty. Along a chain of messages each one does, and this costs it least.
    head: Option<Handle<Task>>,
    rest: VecDeque<Handle<Task>>,
}

impl Tasks {
    #[inline(always)]
    fn pop(&mut self) -> Option<Handle<Task>> {
        self.head.take().or_else(|| self.rest.pop_front())
    }
}

impl RunQueue {
    #[inline]
    pub(crate) fn len(&self) -> u64 {
        self.len.load(Relaxed)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub(crate) fn push(&self, task: Handle<Task>, access: Access<'_>) {
        let mut tasks = self.tasks.lock_as(access);
        let before = self.len();
        self.len.store(before + 1, Relaxed);
        if before == 0 { fill(&mut tasks.head, Some(task)) } else { tasks.rest.push_back(task) }
    }

    pub(crate) fn extend(&self, more: Vec<Handle<Task>>) {
        let mut tasks = self.tasks.lock();
        self.len.store(self.len() + more.len() as u64, Relaxed);
        tasks.rest.extend(more);
    }

    #[inline(always)]
    pub(crate) fn pop(&self, access: Access<'_>) -> Option<Handle<Task>> {
        let mut tasks = self.tasks.lock_as(access);
        let task = tasks.pop()?;
        self.len.store(self.len() - 1, Relaxed);
        Some(task)
    }

    /// Takes the task that was pushed last.
    pub(crate) fn pop_last(&self) -> Option<Handle<Task>> {
        let mut tasks = self.tasks.lock();
        let task = tasks.rest.pop_back().or_else(|| tasks.head.take())?;
        self.len.store(self.len() - 1, Relaxed);
        Some(task)
    }

    /// Does a push and then a pop.
    #[inline(always)]
    pub(crate) fn rotate(&self, task: Handle<Task>, access: Access<'_>) -> Handle<Task> {
        let mut tasks = self.tasks.lock_as(access);
        let Some(first) = tasks.pop() else { return task };
        tasks.rest.push_back(task);
        first
    }

    pub(crate) fn steal_older_half(&self) -> Vec<Handle<Task>> {
        let mut tasks = self.tasks.lock();
        let count = self.len().div_ceil(2).min(MAX_STOLEN);
        self.len.store(self.len() - count, Relaxed);
        (0..count).map_while(|_| tasks.pop()).collect()
    }

    pub(super) fn clear(&self) {
        let tasks = std::mem::take(&mut *self.tasks.lock());
        self.len.store(0, Relaxed);
        drop(tasks);
    }
}
