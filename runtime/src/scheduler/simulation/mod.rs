//! What a simulated run keeps besides an ordinary worker's state. `operations/switches.rs` drives it.

mod strategy;

use foldhash::HashMap;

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

/// A fault may leave a task busy for ever, so every task but `main` is cancelled after this many further pauses.
const PAUSES_AFTER_FAULT: u64 = 5000;

/// A preemption counts as this many of those, since a whole budget of ticks comes before it.
const PAUSES_PER_PREEMPTION: u64 = 25;

pub(super) struct Simulation {
    strategy: Strategy<Handle<Task>>,
    pub(super) switches: History,
    /// Steps since the last look at the outside world.
    pub(super) unattended_steps: u32,
    /// Turns of plain loops and recursions.
    pub(super) laps: u64,
    /// When the tasks that were left after `main` were cancelled.
    pub(super) cancelled_rest_at: Option<u64>,
    /// Real time that was spent waiting for the outside world, and is not yet on the clock.
    pub(super) lag_ns: u64,
    /// How the running task's last turn ended, until its next step.
    pub(super) resumed: Option<Pause>,
    pub(super) paused: HashMap<i64, Pause>,
    fault: Option<Injection>,
    pauses: u64,
    /// How many of [`PAUSES_AFTER_FAULT`] are left, from the fault until they have run out.
    grace: Option<u64>,
}

#[derive(Clone, Copy)]
pub(super) enum Pause {
    /// With what was left of its budget, since a real run would not have refilled that.
    Switched {
        ticks: i64,
    },
    Waited {
        throws: bool,
    },
}

/// Whom a fault has the worker cancel.
pub(super) enum Victims {
    None,
    ThisTask,
    AllButMain,
}

impl Simulation {
    pub(super) fn new(rng: Rng, fault: Option<Injection>) -> Simulation {
        Simulation {
            strategy: Strategy::new(rng),
            switches: History::default(),
            unattended_steps: 0,
            laps: 0,
            cancelled_rest_at: None,
            lag_ns: 0,
            resumed: None,
            paused: HashMap::default(),
            fault,
            pauses: 0,
            grace: None,
        }
    }

    pub(super) fn has_ready_task(&self) -> bool {
        !self.strategy.is_empty()
    }

    /// Adds tasks to those that are ready, and takes one out to run.
    pub(super) fn pick(&mut self, new: impl Iterator<Item = Handle<Task>>, now: u64) -> Option<Handle<Task>> {
        new.for_each(|task| self.strategy.admit(task.id(), task, now));
        let task = self.strategy.pick(now)?;
        self.resumed = self.paused.remove(&task.id());
        Some(task)
    }

    /// Tells whether this pause has used up the time after the fault.
    fn spend_grace(&mut self, stop: Stop) -> bool {
        let Some(left) = self.grace else { return false };
        let cost = if stop == Stop::Preempted { PAUSES_PER_PREEMPTION } else { 1 };
        self.grace = (left > cost).then(|| left - cost);
        self.grace.is_none()
    }

    pub(super) fn note(&mut self, turn: Turn) -> Victims {
        let (id, stop) = (turn.task, turn.stop);
        self.switches.note(turn);
        if stop.is_final() {
            self.strategy.forget(id);
        }
        if stop.is_final() || stop == Stop::SwitchedOut {
            return Victims::None;
        }
        let is_counted = id != Task::MAIN;
        self.pauses += u64::from(is_counted);
        let kind = self.fault.filter(|fault| is_counted && fault.pause == self.pauses).map(|fault| fault.kind);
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
