//! Keeps a task that spins in the background from making a simulation as slow as a real run.
//!
//! The clock jumps only while no task is ready. So a *spinner*, which is a task that stays busy while nothing waits for it
//! and a timer is pending, rests after each slice, and for longer each time. Its rest ends soon after any other task has
//! run, since that may have told it to stop.
//!
//! Long work that is taken for spinning may miss a deadline. So a task that only computes keeps its pace in the
//! foreground, and also in the background if it has a cell for its result.

use foldhash::HashMap;

use super::BUDGET_NS;
use super::ready::Ready;
use crate::report::{Stop, Turn};
use crate::scheduler::shared::timers::NEVER;
use crate::scheduler::shared::{Shared, holds_cell, is_awaited};
use crate::task::{Role, Task};

/// A task may stay busy for this long before it is looked at.
const PATIENCE_NS: u64 = 1_000_000;

/// A background task that has made this many steps is polling its cells, or updates them without end.
const BACKGROUND_STEPS: u64 = 10;

/// Any other task is more likely to be at real work. More steps than this would make each seed slow.
const FOREGROUND_STEPS: u64 = 500_000;

/// The rests of a spinner double each time that it has run for this long. Longer would let more background work finish in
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

/// What a task has done since it last waited.
#[derive(Default)]
struct Busy {
    /// A yield counts as a step.
    steps: u64,
    /// For how long it has run since it was last found not to spin.
    total: u64,
    since_look: u64,
    has_rested: bool,
}

impl Spinners {
    pub(super) fn note(&mut self, turn: &Turn, steps: u64) {
        if turn.stop.is_final() || matches!(turn.stop, Stop::Waited(_)) {
            self.busy.remove(&turn.task);
        } else {
            let busy = self.busy.entry(turn.task).or_default();
            busy.steps += steps + u64::from(turn.stop == Stop::Yielded);
            busy.total += turn.end - turn.start;
            busy.since_look += turn.end - turn.start;
        }
    }

    /// Cuts all rests short after the turn of a task, unless that is itself a spinner.
    pub(super) fn recall_after(&mut self, turn: &Turn, ready: &mut Ready) {
        if !self.resting.is_empty() && !self.busy.get(&turn.task).is_some_and(|busy| busy.has_rested) {
            for (id, until) in self.resting.drain() {
                ready.shorten_delay(id, until, turn.end + RECALL_NS);
            }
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
        if !is_spinning(task, busy.steps, shared) {
            *busy = Busy { steps: busy.steps, ..Busy::default() };
            return None;
        }
        busy.since_look = 0;
        busy.has_rested = true;
        let until = shared.clock.now() + (SLICE_NS << ((busy.total - PATIENCE_NS) / DOUBLING_NS).min(MAX_DOUBLINGS));
        self.resting.insert(task.id(), until);
        Some(until)
    }
}

fn is_spinning(task: &Task, steps: u64, shared: &Shared) -> bool {
    let role = task.lock().role;
    // The end of the run waits for a foreground task, and gives a background one only its grace.
    if shared.is_cancelling_rest() {
        return role == Role::Background;
    }
    let is_at_work = match role {
        Role::Background => steps < BACKGROUND_STEPS && holds_cell(task),
        _ => steps < FOREGROUND_STEPS,
    };
    let is_needed = task.id() == Task::MAIN || (role == Role::Foreground && shared.has_main_returned());
    !is_at_work && !is_needed && shared.timers.0.earliest() != NEVER && !is_awaited(shared, task)
}
