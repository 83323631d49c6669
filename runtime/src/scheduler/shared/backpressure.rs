//! Holding up the tasks that print faster than their output is read, without holding up their workers.
//!
//! `print` cannot pause, since plain code calls it. So it always adds its text to the queue, and if the reader is far
//! behind, the task is *throttled*: it is preempted at its next tick, and is held out of the run queues until the
//! reader has nearly reached its text. Only a throttled task that prints on without a tick blocks its worker.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldhash::HashMap;

use crate::io::Queued;
use crate::sync::Lock;
use crate::task::Task;
use crate::value::Handle;

/// How far a task's output may be ahead of the reader. More rides out a reader's pauses, and loses more to a `kill`.
pub(crate) const LEAD_BYTES: u64 = 256 << 10;

/// A throttled task with a larger backlog blocks its worker when it prints again.
const MAX_BACKLOG_BYTES: u64 = 1 << 20;

/// A task that has ended cannot be held. Once such tasks have left this much unwritten, printing blocks the worker.
const MAX_ORPHANED_BYTES: u64 = 32 << 20;

#[derive(Default)]
pub(crate) struct Throttle {
    accounts: Lock<Accounts>,
    /// Whether any task is throttled. This changes only under the lock.
    is_any: AtomicBool,
}

#[derive(Default)]
struct Accounts {
    backlogs: HashMap<i64, Backlog>,
    /// The ids of the throttled tasks by the position of their last text, each with its task while that is held.
    by_position: BTreeMap<u64, (i64, Option<Handle<Task>>)>,
    total_bytes: u64,
}

/// What a throttled task has printed, and where its last text ends.
struct Backlog {
    position: u64,
    bytes: u64,
}

/// What becomes of a task that has printed too far ahead.
pub(crate) enum Slowdown {
    EndTurn,
    Block,
}

impl Throttle {
    pub(crate) fn is_any(&self) -> bool {
        self.is_any.load(Relaxed)
    }

    /// Notes that a task has printed `bytes`, which is not zero, while the reader was far behind.
    pub(crate) fn record(&self, id: i64, bytes: u64, queued: Queued) -> Slowdown {
        let mut accounts = self.accounts.lock();
        let earlier = accounts.remove(id).map_or(0, |(backlog, _)| backlog.bytes);
        let orphaned = queued.backlog.saturating_sub(accounts.total_bytes + earlier + bytes);
        let must_block = earlier > MAX_BACKLOG_BYTES || orphaned > MAX_ORPHANED_BYTES;
        if !must_block {
            accounts.backlogs.insert(id, Backlog { position: queued.position, bytes: earlier + bytes });
            accounts.by_position.insert(queued.position, (id, None));
            accounts.total_bytes += earlier + bytes;
        }
        self.is_any.store(!accounts.backlogs.is_empty(), Relaxed);
        if must_block { Slowdown::Block } else { Slowdown::EndTurn }
    }

    /// Keeps a throttled task, and returns any other.
    pub(crate) fn hold(&self, task: Handle<Task>) -> Option<Handle<Task>> {
        let accounts = &mut *self.accounts.lock();
        let Some(backlog) = accounts.backlogs.get(&task.id()) else { return Some(task) };
        accounts.by_position.insert(backlog.position, (task.id(), Some(task)));
        None
    }

    /// Stops throttling a task that has ended or been cancelled, and returns the task if it was held.
    pub(crate) fn release_task(&self, id: i64) -> Option<Handle<Task>> {
        let mut accounts = self.accounts.lock();
        let (_, held) = accounts.remove(id)?;
        self.is_any.store(!accounts.backlogs.is_empty(), Relaxed);
        held
    }

    /// Stops throttling the tasks that the reader has nearly caught up with, and returns those that were held.
    pub(crate) fn release_written(&self, written: u64) -> Vec<Handle<Task>> {
        let mut accounts = self.accounts.lock();
        let mut released = Vec::new();
        while let Some(first) = accounts.by_position.first_entry()
            && first.key().saturating_sub(LEAD_BYTES) <= written
        {
            let (id, held) = first.remove();
            accounts.remove(id);
            released.extend(held);
        }
        self.is_any.store(!accounts.backlogs.is_empty(), Relaxed);
        released
    }
}

impl Accounts {
    /// Returns the backlog, and the task if it was held.
    fn remove(&mut self, id: i64) -> Option<(Backlog, Option<Handle<Task>>)> {
        let backlog = self.backlogs.remove(&id)?;
        let held = self.by_position.remove(&backlog.position).and_then(|(_, task)| task);
        self.total_bytes -= backlog.bytes;
        Some((backlog, held))
    }
}
