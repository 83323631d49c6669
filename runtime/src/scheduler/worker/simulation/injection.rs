//! A cancel or an error that a test of the VM injects into a simulated run, at one pause.

use crate::report::Stop;
use crate::task::Task;

/// The pause is counted from 1, over all tasks but `main`.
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

/// An injection may leave a task busy for ever, so every task but `main` is cancelled after this many further pauses.
const PAUSES_AFTER_INJECTION: u64 = 5000;

/// A preemption counts as this many of those, since a whole budget of ticks comes before it.
const PAUSES_PER_PREEMPTION: u64 = 25;

pub(super) struct Injector {
    injection: Option<Injection>,
    pauses: u64,
    /// How many of [`PAUSES_AFTER_INJECTION`] are left, from the injection until they have run out.
    grace: Option<u64>,
}

/// What is to happen at a pause.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::scheduler::worker) enum Injected {
    None,
    Throw,
    CancelThisTask,
    CancelAllButMain,
}

impl Injector {
    pub(super) fn new(injection: Option<Injection>) -> Injector {
        Injector { injection, pauses: 0, grace: None }
    }

    pub(super) fn count_pause(&mut self, task: i64, stop: Stop) -> Injected {
        let Some(injection) = self.injection.filter(|_| task != Task::MAIN) else { return Injected::None };
        self.pauses += 1;
        if self.pauses == injection.pause {
            self.grace = Some(PAUSES_AFTER_INJECTION);
            return if injection.kind == InjectionKind::Cancel { Injected::CancelThisTask } else { Injected::Throw };
        }
        let Some(left) = self.grace else { return Injected::None };
        let cost = if stop == Stop::Preempted { PAUSES_PER_PREEMPTION } else { 1 };
        self.grace = (left > cost).then(|| left - cost);
        if self.grace.is_none() { Injected::CancelAllButMain } else { Injected::None }
    }
}
