//! The state of a simulated run: its order of tasks, its history, and the trouble that it makes on purpose.

mod driver;
mod strategy;

use foldhash::HashMap;

pub use self::driver::Simulated;
use self::strategy::Strategy;
use crate::report::{History, Stop, Turn};
use crate::rng::Rng;
use crate::task::Task;
use crate::value::Handle;

/// Trouble that a test of the VM has a simulated run make at one pause, counted from 1 over all tasks but `main`.
#[derive(Clone, Copy)]
pub struct Injection {
    pub kind: InjectionKind,
    pub pause: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InjectionKind {
    Cancel,
    /// The wait throws as soon as it is over.
    Throw,
}

// What things cost on the virtual clock. If they cost more, a loop that spins for a timer ends sooner. If they cost less,
// busy tasks are less likely to miss a deadline.
pub(super) const STEP_NS: u64 = 100;
const YIELD_NS: u64 = 1000;
const BUDGET_NS: u64 = 20_000;

/// An injection may leave a task busy for ever, so every task but `main` is cancelled after this many further pauses.
const PAUSES_AFTER_FAULT: u64 = 5000;

/// A preemption counts as this many of those, since a whole budget of ticks comes before it.
const PAUSES_PER_PREEMPTION: u64 = 25;

pub(super) struct Simulation {
    strategy: Strategy<Handle<Task>>,
    history: History,
    /// The steps since the last look at the outside world.
    steps_since_poll: u32,
    /// The laps of plain loops and recursions.
    laps: u64,
    /// When the tasks that were left after `main` were cancelled.
    cancelled_rest_at: Option<u64>,
    /// Real time that was spent waiting for the outside world, and is not yet on the clock.
    lag_ns: u64,
    /// The running task's coming pause is a switch after a step.
    is_switching: bool,
    /// How the running task's last turn ended, until its next step.
    resumed: Option<Pause>,
    paused: HashMap<i64, Pause>,
    injection: Option<Injection>,
    pauses: u64,
    /// How many of [`PAUSES_AFTER_FAULT`] are left, from the injection until they have run out.
    grace: Option<u64>,
}

#[derive(Clone, Copy)]
enum Pause {
    /// The task keeps what was left of its budget, since a real run would not have refilled that.
    Switched {
        ticks: i64,
    },
    Waited {
        throws: bool,
    },
}

/// Whom an injection has the worker cancel.
pub(super) enum Victims {
    None,
    ThisTask,
    AllButMain,
}

impl Simulation {
    pub(super) fn new(rng: Rng, injection: Option<Injection>) -> Simulation {
        Simulation {
            strategy: Strategy::new(rng),
            history: History::default(),
            steps_since_poll: 0,
            laps: 0,
            cancelled_rest_at: None,
            lag_ns: 0,
            is_switching: false,
            resumed: None,
            paused: HashMap::default(),
            injection,
            pauses: 0,
            grace: None,
        }
    }

    /// Returns how far the virtual clock moves when a turn ends in this way.
    pub(super) fn cost_of(stop: Stop) -> u64 {
        match stop {
            Stop::SwitchedOut => 0,
            Stop::Yielded => YIELD_NS,
            Stop::Preempted => BUDGET_NS,
            _ => STEP_NS,
        }
    }

    pub(super) fn history(&self) -> &History {
        &self.history
    }

    /// Returns whether the pause that is under way is a switch.
    pub(super) fn take_switch(&mut self) -> bool {
        std::mem::take(&mut self.is_switching)
    }

    /// Adds tasks to those that are ready, and takes one out to run.
    fn pick(&mut self, new: impl Iterator<Item = Handle<Task>>, now: u64) -> Option<Handle<Task>> {
        for task in new {
            self.strategy.admit(task.id(), task, now);
        }
        let task = self.strategy.pick(now)?;
        self.resumed = self.paused.remove(&task.id());
        Some(task)
    }

    /// Returns whether this pause has used up the time after the injection.
    fn spend_grace(&mut self, stop: Stop) -> bool {
        let Some(left) = self.grace else { return false };
        let cost = if stop == Stop::Preempted { PAUSES_PER_PREEMPTION } else { 1 };
        self.grace = (left > cost).then(|| left - cost);
        self.grace.is_none()
    }

    pub(super) fn note(&mut self, turn: Turn) -> Victims {
        let Turn { task: id, stop, .. } = turn;
        self.history.note(turn);
        if stop.is_final() {
            self.strategy.forget(id);
        }
        if stop.is_final() || stop == Stop::SwitchedOut {
            return Victims::None;
        }
        let is_counted = id != Task::MAIN;
        self.pauses += u64::from(is_counted);
        let kind = self
            .injection
            .filter(|injection| is_counted && injection.pause == self.pauses)
            .map(|injection| injection.kind);
        let is_overdue = is_counted && self.spend_grace(stop);
        if kind.is_some() {
            self.grace = Some(PAUSES_AFTER_FAULT);
        }
        if stop != Stop::Preempted {
            self.paused.insert(id, Pause::Waited { throws: kind == Some(InjectionKind::Throw) });
        }
        match kind {
            Some(InjectionKind::Cancel) => Victims::ThisTask,
            _ if is_overdue => Victims::AllButMain,
            _ => Victims::None,
        }
    }
}
