//! Keeps a task that spins in the background from making a simulation as slow as a real run.
//!
//! The clock jumps only while no task is ready. So a *spinner*, which is a task that stays busy while nothing waits for it
//! and a timer is pending, rests after each slice, and for longer each time. Its rest ends soon after any other task has
//! run, since that may have told it to stop.

use foldhash::HashMap;

use super::BUDGET_NS;
use super::ready::Ready;
use crate::report::{Stop, Turn};
use crate::scheduler::shared::timers::NEVER;
use crate::scheduler::shared::{Shared, is_awaited};
use crate::task::{Role, Task};

/// A background task may stay busy for this long before it rests at all.
const PATIENCE_NS: u64 = 1_000_000;

/// Any other task is more likely to be at real work.
const FOREGROUND_PATIENCE_NS: u64 = 20_000_000;

/// After that, its rests double each time that it has run for this long. Longer would let more background work finish in
/// its real time, and would make each seed slower.
const DOUBLING_NS: u64 = 500_000;

const MAX_DOUBLINGS: u64 = 40;

/// How long a spinner runs between two rests.
const SLICE_NS: u64 = BUDGET_NS;

/// How soon a rest ends after another task has run. At once, a spinner would have a slice after each step of that task.
const RECALL_NS: u64 = 200_000;

#[derive(Default)]
pub(super) struct Spinners {
    busy: HashMap<i64, Busy>,
    /// The tasks whose rest has not been cut short, each with the end of that rest.
    resting: HashMap<i64, u64>,
}

/// For how long a task has run without waiting.
#[derive(Default)]
struct Busy {
    total: u64,
    since_look: u64,
    has_rested: bool,
}

impl Spinners {
    pub(super) fn note(&mut self, turn: &Turn, ready: &mut Ready) {
        if !self.resting.is_empty() && !self.busy.get(&turn.task).is_some_and(|busy| busy.has_rested) {
            for (id, until) in self.resting.drain() {
                ready.shorten_delay(id, until, turn.end + RECALL_NS);
            }
        }
        if turn.stop.is_final() || matches!(turn.stop, Stop::Waited(_)) {
            self.busy.remove(&turn.task);
        } else {
            let busy = self.busy.entry(turn.task).or_default();
            busy.total += turn.end - turn.start;
            busy.since_look += turn.end - turn.start;
        }
    }

    /// Returns how long a task may run before it has to be looked at, if it could be a spinner.
    pub(super) fn slice_left(&self, id: i64) -> Option<u64> {
        self.busy.get(&id).filter(|busy| busy.total > PATIENCE_NS).map(|busy| SLICE_NS.saturating_sub(busy.since_look))
    }

    /// Returns when the rest of a task that has just paused ends, if it is to have one.
    pub(super) fn rest(&mut self, task: &Task, shared: &Shared) -> Option<u64> {
        if self.slice_left(task.id()) != Some(0) {
            return None;
        }
        let busy = self.busy.get_mut(&task.id())?;
        busy.since_look = 0;
        let role = task.lock().role;
        let overdue =
            busy.total.checked_sub(if role == Role::Background { PATIENCE_NS } else { FOREGROUND_PATIENCE_NS })?;
        if !is_spinning(task, role, shared) {
            self.busy.remove(&task.id());
            return None;
        }
        busy.has_rested = true;
        let until = shared.clock.now() + (SLICE_NS << (overdue / DOUBLING_NS).min(MAX_DOUBLINGS));
        self.resting.insert(task.id(), until);
        Some(until)
    }
}

fn is_spinning(task: &Task, role: Role, shared: &Shared) -> bool {
    // The end of the run waits for a foreground task, and gives a background one only its grace.
    if shared.is_cancelling_rest() {
        return role == Role::Background;
    }
    let is_needed = task.id() == Task::MAIN || (role == Role::Foreground && shared.has_main_returned());
    !is_needed && shared.timers.0.earliest() != NEVER && !is_awaited(shared, task)
}
