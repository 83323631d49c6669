//! The tasks that wait for the clock, in order of deadline and then of creation.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::paged::Paged;
use crate::sync::atomic::{AtomicU64, Ordering::Relaxed};
use crate::sync::{Access, Lock};
use crate::task::Task;
use crate::task::lifecycle::WakeReason;
use crate::task::mailbox::Wake;
use crate::value::Handle;

/// A wait saturates at about 146 years, which leaves room to add the time to it.
const LONGEST_NS: u64 = 1 << 62;

/// Firing more under one hold of the lock is cheaper, and keeps other workers from their own timers for longer.
const BATCH: usize = 64;

pub(crate) const NEVER: u64 = u64::MAX;

pub(crate) struct Timers {
    queue: Lock<Queue>,
    earliest: AtomicU64,
}

/// A deadline is also the key of its timer, so it is moved on by a nanosecond if it is taken.
#[derive(Default)]
struct Queue {
    /// Timers that came in order of deadline, as those of one length do. They cost half the memory and no search.
    /// A withdrawn one leaves a gap, but never at either end.
    in_order: Paged<(u64, Option<Handle<Task>>)>,
    gaps: usize,
    others: BTreeMap<u64, Handle<Task>>,
    /// The start of the latest timer. This rises with every timer, even if the clock does not.
    last_start: u64,
}

impl Timers {
    pub(crate) fn new() -> Timers {
        Timers { queue: Lock::default(), earliest: AtomicU64::new(NEVER) }
    }

    /// Returns the first deadline, or [`NEVER`]. Any thread may call this.
    pub(crate) fn earliest(&self) -> u64 {
        self.earliest.load(Relaxed)
    }

    /// Returns the deadline.
    pub(crate) fn add(&self, now: u64, ms: i64, late_ns: u64, task: Handle<Task>) -> u64 {
        let mut queue = self.queue.lock();
        queue.last_start = now.max(queue.last_start + 1);
        let wanted = queue.last_start + ms.unsigned_abs().saturating_mul(1_000_000).min(LONGEST_NS) + late_ns;
        let deadline = queue.insert(wanted, task);
        if deadline < self.earliest() {
            self.earliest.store(deadline, Relaxed);
        }
        deadline
    }

    /// Does the same for a timer that a durable run has saved.
    pub(crate) fn add_at(&self, wanted: u64, task: Handle<Task>) -> u64 {
        let mut queue = self.queue.lock();
        let deadline = queue.insert(wanted, task);
        self.earliest.store(queue.earliest(), Relaxed);
        deadline
    }

    /// The timer may have been passed over already, and its deadline given to another task.
    pub(crate) fn withdraw(&self, deadline: u64, task: &Handle<Task>) {
        let mut queue = self.queue.lock();
        queue.remove(deadline, task);
        if deadline == self.earliest() {
            self.earliest.store(queue.earliest(), Relaxed);
        }
    }

    pub(crate) fn clear(&self) {
        let timers = std::mem::take(&mut *self.queue.lock());
        self.earliest.store(NEVER, Relaxed);
        drop(timers);
    }

    pub(crate) fn fire(&self, now: u64, waker: &impl Wake<Task>) {
        self.fire_some(now, usize::MAX, waker);
    }

    /// Fires about `most` timers at the most, and leaves the later ones due.
    pub(crate) fn fire_some(&self, now: u64, most: usize, waker: &impl Wake<Task>) {
        for _ in (0..most).step_by(BATCH).take_while(|_| self.earliest() <= now) {
            let mut queue = self.queue.lock();
            for task in std::iter::from_fn(|| queue.pop_due(now)).take(BATCH) {
                _ = waker.wake(task, WakeReason::TimedOut, None, Access::Shared);
            }
            self.earliest.store(queue.earliest(), Relaxed);
        }
    }
}

impl Queue {
    fn earliest(&self) -> u64 {
        let other = self.others.first_key_value().map_or(NEVER, |(deadline, _)| *deadline);
        self.in_order.front().map_or(NEVER, |(deadline, _)| *deadline).min(other)
    }

    #[inline(always)]
    fn insert(&mut self, mut deadline: u64, task: Handle<Task>) -> u64 {
        if self.in_order.back().is_none_or(|(last, _)| *last < deadline) {
            self.in_order.push_back((deadline, Some(task)));
            return deadline;
        }
        loop {
            if let Entry::Vacant(entry) = self.others.entry(deadline) {
                entry.insert(task);
                return deadline;
            }
            deadline += 1;
        }
    }

    fn remove(&mut self, deadline: u64, task: &Handle<Task>) {
        let position = self.in_order.partition_point(|(other, _)| *other < deadline);
        if position < self.in_order.len()
            && self.in_order[position].1.take_if(|other| other.word() == task.word()).is_some()
        {
            self.gaps += 1;
            self.close_gaps();
        } else if let Entry::Occupied(entry) = self.others.entry(deadline)
            && entry.get().word() == task.word()
        {
            entry.remove();
        }
    }

    fn pop_due(&mut self, now: u64) -> Option<Handle<Task>> {
        let earliest = Some(self.earliest()).filter(|&earliest| earliest <= now)?;
        if self.in_order.front().is_none_or(|(deadline, _)| *deadline != earliest) {
            return self.others.pop_first().map(|(_, task)| task);
        }
        let (_, task) = self.in_order.pop_front()?;
        self.close_gaps();
        task
    }

    fn close_gaps(&mut self) {
        while self.gaps > 0 {
            match (self.in_order.front(), self.in_order.back()) {
                (Some((_, None)), _) => self.in_order.pop_front(),
                (_, Some((_, None))) => self.in_order.pop_back(),
                _ => break,
            };
            self.gaps -= 1;
        }
        if 2 * self.gaps > self.in_order.len() {
            self.in_order.retain(|(_, task)| task.is_some());
            self.gaps = 0;
        }
    }
}
