//! Holding up the tasks that print faster than their output is read, without holding up their workers.
//!
//! `print` cannot pause, since plain code calls it. So it always adds its text to the queue, and if the reader is far
//! behind, the task becomes a *debtor*. A debtor is preempted at its next tick, and is *held* out of the run queues
//! until the reader has nearly reached its text. Only a debtor that prints on without a tick blocks its worker.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldhash::HashMap;

use crate::io::Queued;
use crate::sync::Lock;
use crate::task::Task;
use crate::value::Handle;

/// How far a task's output may be ahead of the reader. More rides out a reader's pauses, and loses more to a `kill`.
pub(super) const LEAD_BYTES: u64 = 256 << 10;

/// A debtor that owes more blocks its worker when it prints again.
const MAX_DEBT_BYTES: u64 = 1 << 20;

/// A task that has ended cannot be held. Once such tasks have left this much unwritten, printing blocks the worker.
const MAX_ORPHANED_BYTES: u64 = 32 << 20;

#[derive(Default)]
pub(super) struct Throttle {
    ledger: Lock<Ledger>,
    /// Whether there is any. It changes only under the lock.
    any: AtomicBool,
}

#[derive(Default)]
struct Ledger {
    debts: HashMap<i64, Debt>,
    /// The ids of the debtors by the position of their last text, each with its task while that is held.
    by_position: BTreeMap<u64, (i64, Option<Handle<Task>>)>,
    owed: u64,
}

struct Debt {
    position: u64,
    bytes: u64,
}

/// What becomes of a task that has printed too far ahead.
pub(super) enum Penalty {
    EndTurn,
    Block,
}

impl Throttle {
    pub(super) fn is_any(&self) -> bool {
        self.any.load(Relaxed)
    }

    /// Notes that a task has printed `bytes`, which is not zero, while the reader was far behind.
    pub(super) fn charge(&self, id: i64, bytes: u64, queued: Queued) -> Penalty {
        let mut ledger = self.ledger.lock();
        let earlier = ledger.remove(id).map_or(0, |(debt, _)| debt.bytes);
        let orphaned = queued.backlog.saturating_sub(ledger.owed + earlier + bytes);
        let must_block = earlier > MAX_DEBT_BYTES || orphaned > MAX_ORPHANED_BYTES;
        if !must_block {
            ledger.debts.insert(id, Debt { position: queued.position, bytes: earlier + bytes });
            ledger.by_position.insert(queued.position, (id, None));
            ledger.owed += earlier + bytes;
        }
        self.any.store(!ledger.debts.is_empty(), Relaxed);
        if must_block { Penalty::Block } else { Penalty::EndTurn }
    }

    /// Keeps a debtor, and gives any other task back.
    pub(super) fn hold(&self, task: Handle<Task>) -> Option<Handle<Task>> {
        let ledger = &mut *self.ledger.lock();
        let Some(debt) = ledger.debts.get(&task.id()) else { return Some(task) };
        ledger.by_position.insert(debt.position, (task.id(), Some(task)));
        None
    }

    /// Forgets the debt of a task that has ended or been cancelled, and gives the task if it was held.
    pub(super) fn mark_handled(&self, id: i64) -> Option<Handle<Task>> {
        let mut ledger = self.ledger.lock();
        let (_, held) = ledger.remove(id)?;
        self.any.store(!ledger.debts.is_empty(), Relaxed);
        held
    }

    /// Forgets the debts that are paid once the output has been written up to a position, and gives their held tasks.
    pub(super) fn release(&self, written: u64) -> Vec<Handle<Task>> {
        let mut ledger = self.ledger.lock();
        let mut released = Vec::new();
        while let Some(first) = ledger.by_position.first_entry()
            && first.key().saturating_sub(LEAD_BYTES) <= written
        {
            let (id, held) = first.remove();
            ledger.remove(id);
            released.extend(held);
        }
        self.any.store(!ledger.debts.is_empty(), Relaxed);
        released
    }
}

impl Ledger {
    /// Gives the debt, and the task if it was held.
    fn remove(&mut self, id: i64) -> Option<(Debt, Option<Handle<Task>>)> {
        let debt = self.debts.remove(&id)?;
        let held = self.by_position.remove(&debt.position).and_then(|(_, task)| task);
        self.owed -= debt.bytes;
        Some((debt, held))
    }
}
