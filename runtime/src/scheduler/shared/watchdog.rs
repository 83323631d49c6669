//! When a run looks for cycles of waits and for stuck tasks, and what it does about them.
//!
//! A check is planned whenever a task has run, so an idle program does not wake up for nothing. It keeps no program alive.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::idle::Notice;
use super::stuck::{self, Stuck};
use super::timers::NEVER;
use super::wait_cycles::{STANDING_NS, WaitCycles, are_all_blocked};
use super::{ExitState, Shared, task_dump};
use crate::task::record::Role;

/// The time between checks. Less would report sooner, and cost a busy program more.
const PERIOD_NS: u64 = 150_000_000;

/// The same for a strict simulation, whose whole run often takes less than that on its clock. Between these bounds, it is
/// the run's age.
const SIMULATED_PERIOD_NS: (u64, u64) = (500_000, 10_000_000);

/// Under stress, searches race with the tasks as often as they can.
const STRESSED_PERIOD_NS: u64 = 100_000;

/// The period grows by this much for each task, so that looking for cycles takes about a hundredth of the time.
const NS_PER_TASK: u64 = 3000;

/// It grows by this much for each word that a search for stuck tasks has read, so that those take about a tenth.
const NS_PER_WORD: u64 = 1000;

/// Virtual time is free, and checks are not. A simulation waits for a share of its age after a search of this many words, or
/// if it looks only for cycles, while it has this many tasks.
const COSTLY_SEARCH: u64 = 1000;
const COSTLY_TASKS: u64 = 32;
const SHARE_OF_AGE: u64 = 16;

pub(crate) struct Watchdog {
    /// The run is strict, or has had a wait that could be part of a cycle.
    is_wanted: AtomicBool,
    due: AtomicU64,
    /// The size of the last search for stuck tasks.
    work: AtomicU64,
    /// Searches share their marks, so each holds this lock.
    findings: Mutex<Findings>,
}

#[derive(Default)]
struct Findings {
    cycles: WaitCycles,
    /// The handlers of requests that the last check found stuck, each with the time at which it was first found so.
    handlers: HashMap<i64, u64>,
}

impl Watchdog {
    pub(crate) fn new(is_strict: bool) -> Watchdog {
        Watchdog { is_wanted: is_strict.into(), due: NEVER.into(), work: 0.into(), findings: Mutex::default() }
    }

    /// Returns when the next check is due, or [`NEVER`].
    #[inline]
    pub(crate) fn due(&self) -> u64 {
        self.due.load(Relaxed)
    }

    /// The caller holds no lock.
    pub(super) fn find_stuck(&self, shared: &Shared) -> Stuck {
        let _searching = self.findings.lock();
        let stuck = stuck::find_stuck(shared);
        self.work.store(stuck.work, Relaxed);
        stuck
    }
}

impl Shared {
    #[inline]
    pub(crate) fn watch_for_cycles(&self) {
        if !self.watchdog.is_wanted.load(Relaxed) {
            self.watchdog.is_wanted.store(true, Relaxed);
            self.plan_check();
        }
    }

    /// Must be called when a task is about to run after a search, which comes at least once between two checks.
    #[inline]
    pub(crate) fn plan_check(&self) {
        if self.watchdog.is_wanted.load(Relaxed) && self.watchdog.due() == NEVER {
            self.watchdog.due.store(self.clock.now() + period(self), Relaxed);
            self.idle.post(Notice::CheckPlanned);
        }
    }
}

#[cold]
fn period(shared: &Shared) -> u64 {
    let tasks = (shared.spawned.0.load(Relaxed) - shared.ended.0.load(Relaxed)).max(0) as u64;
    let work = shared.watchdog.work.load(Relaxed);
    let is_costly = if shared.mode.is_strict { work > COSTLY_SEARCH } else { tasks > COSTLY_TASKS };
    let least = match shared.mode {
        mode if mode.is_simulated && is_costly => PERIOD_NS.max(shared.clock.now() / SHARE_OF_AGE),
        mode if mode.is_simulated && mode.is_strict => {
            shared.clock.now().clamp(SIMULATED_PERIOD_NS.0, SIMULATED_PERIOD_NS.1)
        }
        mode if mode.is_stressed => STRESSED_PERIOD_NS,
        _ => PERIOD_NS,
    };
    least.max(tasks * NS_PER_TASK).max(work * NS_PER_WORD)
}

/// Only a worker that is between two turns may call this.
#[inline]
pub(crate) fn check_if_due(shared: &Shared) {
    let due = shared.watchdog.due();
    if due != NEVER
        && due <= shared.clock.now()
        && shared.watchdog.due.compare_exchange(due, NEVER, Relaxed, Relaxed).is_ok()
    {
        check(shared);
    }
}

#[cold]
fn check(shared: &Shared) {
    // Each worker now searches before its next turn, and so plans the next check.
    shared.alert();
    if !fail_if_stuck(shared) && shared.watchdog.findings.lock().cycles.check(shared) {
        shared.plan_check();
    }
}

/// Ends a strict run in which a task is stuck, unless that is in the background. Returns whether it has.
pub(crate) fn fail_if_stuck(shared: &Shared) -> bool {
    if !shared.mode.is_strict {
        return false;
    }
    let stuck = shared.watchdog.find_stuck(shared);
    let is_failure =
        stuck.tasks.iter().any(|task| task.lock().role == Role::Foreground) || has_lost_handler(shared, &stuck);
    if is_failure {
        let reason = if shared.has_main_returned() {
            "`main` has returned, and has left tasks waiting that nothing can wake"
        } else {
            "some tasks wait, and nothing that still runs can wake them"
        };
        shared.end_with_report(ExitState::Deadlock, || {
            task_dump::report_deadlock(shared, reason, &stuck.tasks, Some(&stuck))
        });
    }
    is_failure
}

/// A server could cancel its stuck handler. So that counts only once no such cancel seems to be on its way.
fn has_lost_handler(shared: &Shared, stuck: &Stuck) -> bool {
    let handlers = Vec::from_iter(stuck.tasks.iter().filter(|task| task.lock().role == Role::Handler));
    let is_at_rest = !handlers.is_empty() && (shared.has_main_returned() || are_all_blocked(shared));
    let (now, mut findings) = (shared.clock.now(), shared.watchdog.findings.lock());
    let found_at = |id| (id, findings.handlers.get(&id).copied().unwrap_or(now));
    let still_stuck = handlers.iter().filter(|task| task.lock().lifecycle.is_marked());
    findings.handlers = still_stuck.map(|task| found_at(task.id())).collect();
    findings.handlers.values().any(|&at| is_at_rest || now.saturating_sub(at) >= STANDING_NS)
}
