//! The tasks that wait for the clock, in order of deadline and then of creation.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use crate::sync::Lock;
use crate::sync::atomic::{AtomicU64, Ordering::Relaxed};
use crate::task::Task;
use crate::task::claim::Verdict;
use crate::task::mailbox::Wake;
use crate::value::Handle;

/// A wait saturates at about 146 years, which leaves room to add the time to it.
const LONGEST_NS: u64 = 1 << 62;

/// Firing more under one hold of the lock is cheaper, and keeps other workers from their own timers for longer.
const BATCH: usize = 64;

pub(super) const NEVER: u64 = u64::MAX;

pub(super) struct Timers {
    queue: Lock<Queue>,
    earliest: AtomicU64,
}

#[derive(Default)]
struct Queue {
    /// No two share a deadline, so a deadline is also a key.
    tasks: BTreeMap<u64, Handle<Task>>,
    /// It rises with every timer, even if the clock does not.
    last_start: u64,
}

impl Timers {
    pub(super) fn new() -> Timers {
        Timers { queue: Lock::default(), earliest: AtomicU64::new(NEVER) }
    }

    /// The first deadline, or [`NEVER`]. Any thread may ask.
    pub(super) fn earliest(&self) -> u64 {
        self.earliest.load(Relaxed)
    }

    /// Gives the deadline.
    pub(super) fn add(&self, now: u64, ms: i64, task: Handle<Task>) -> u64 {
        let mut queue = self.queue.lock();
        queue.last_start = now.max(queue.last_start + 1);
        let mut deadline = queue.last_start + ms.unsigned_abs().saturating_mul(1_000_000).min(LONGEST_NS);
        loop {
            if let Entry::Vacant(entry) = queue.tasks.entry(deadline) {
                entry.insert(task);
                break;
            }
            deadline += 1;
        }
        if deadline < self.earliest() {
            self.earliest.store(deadline, Relaxed);
        }
        deadline
    }

    /// The timer may have been passed over already, and its deadline given to another task.
    pub(super) fn withdraw(&self, deadline: u64, task: &Handle<Task>) {
        let mut queue = self.queue.lock();
        if let Entry::Occupied(entry) = queue.tasks.entry(deadline)
            && entry.get().word() == task.word()
        {
            entry.remove();
            if deadline == self.earliest() {
                self.publish(&queue);
            }
        }
    }

    pub(super) fn fire(&self, now: u64, waker: &impl Wake<Task>) {
        while self.earliest() <= now {
            let mut queue = self.queue.lock();
            for _ in 0..BATCH {
                let Some(due) = queue.tasks.first_entry().filter(|entry| *entry.key() <= now) else { break };
                _ = waker.wake(due.remove(), Verdict::TimedOut, None);
            }
            self.publish(&queue);
        }
    }

    fn publish(&self, queue: &Queue) {
        self.earliest.store(queue.tasks.first_key_value().map_or(NEVER, |(deadline, _)| *deadline), Relaxed);
    }
}
