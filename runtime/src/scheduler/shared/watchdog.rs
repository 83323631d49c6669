//! When a run looks for cycles of waits and for stuck tasks, and what it does about them.
//!
//! A check is planned whenever a task has run, so an idle program does not wake up for nothing. It keeps no program alive.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use super::idle::Notice;
use super::stuck::{self, Groups, Stuck, find_cycles};
use super::timers::NEVER;
use super::{ExitState, Shared, task_dump};
use crate::task::Task;
use crate::task::lifecycle::Phase;
use crate::task::record::Role;
use crate::value::Handle;

/// The time between checks. Less would report sooner, and cost a busy program more.
const PERIOD_NS: u64 = 150_000_000;

/// The same for a strict simulation, whose whole run often takes less than that on its clock.
const SIMULATED_PERIOD_NS: u64 = 10_000_000;

/// Under stress, searches race with the tasks as often as they can.
const STRESSED_PERIOD_NS: u64 = 100_000;

/// A cycle is reported once it has stood for this long. One that a short `timeout` breaks may be what the script intends.
const STANDING_NS: u64 = 300_000_000;

/// The period grows by this much for each task, so that looking for cycles takes about a hundredth of the time.
const NS_PER_TASK: u64 = 3000;

/// It grows by this much for each word that a search for stuck tasks has read, so that those take about a tenth.
const NS_PER_WORD: u64 = 1000;

/// Virtual time is free, and checks are not. After a search of this many words, a simulation waits for a share of its age.
const COSTLY_SEARCH: u64 = 1000;
const SHARE_OF_AGE: u64 = 16;

pub(crate) struct Watchdog {
    /// The run is strict, or has had a wait that could be part of a cycle.
    is_wanted: AtomicBool,
    due: AtomicU64,
    /// The size of the last search for stuck tasks.
    work: AtomicU64,
    /// Searches share their marks, so each holds this lock.
    cycles: Mutex<Cycles>,
}

#[derive(Default)]
struct Cycles {
    /// The cycles of the last check, each with the time at which it was first found.
    found_at: HashMap<Vec<i64>, u64>,
    /// The likeness of each cycle that has been reported, so that one bug is reported once.
    reported: HashSet<BTreeSet<u64>>,
}

impl Watchdog {
    pub(crate) fn new(is_strict: bool) -> Watchdog {
        Watchdog { is_wanted: is_strict.into(), due: NEVER.into(), work: 0.into(), cycles: Mutex::default() }
    }

    /// Returns when the next check is due, or [`NEVER`].
    #[inline]
    pub(crate) fn due(&self) -> u64 {
        self.due.load(Relaxed)
    }

    /// The caller holds no lock.
    pub(super) fn find_stuck(&self, shared: &Shared) -> Stuck {
        let _searching = self.cycles.lock();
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
    let least = match shared.mode {
        mode if mode.is_simulated && work.max(tasks) > COSTLY_SEARCH => {
            PERIOD_NS.max(shared.clock.now() / SHARE_OF_AGE)
        }
        mode if mode.is_simulated && mode.is_strict => SIMULATED_PERIOD_NS,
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
    let may_change = warn_of_cycles(shared);
    fail_if_stuck(shared);
    if may_change {
        shared.plan_check();
    }
}

/// Ends a strict run in which a task is stuck, unless that is in the background. Returns whether it has.
pub(crate) fn fail_if_stuck(shared: &Shared) -> bool {
    if !shared.mode.is_strict {
        return false;
    }
    let stuck = shared.watchdog.find_stuck(shared);
    let is_failure = stuck.tasks.iter().any(|task| task.lock().role != Role::Background);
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

/// Returns whether another check could find more, even if no task is woken before it.
fn warn_of_cycles(shared: &Shared) -> bool {
    let mut cycles = shared.watchdog.cycles.lock();
    let tasks = shared.unfinished_tasks();
    let mut may_change = false;
    let mut blocked = Vec::new();
    for task in &tasks {
        let mut record = task.lock();
        match record.lifecycle.mark_if_waiter() {
            Some(true) => blocked.push((task.id(), record.blockers())),
            Some(false) => may_change = true,
            None => may_change |= !matches!(record.lifecycle.phase(), Phase::Blocked { .. }),
        }
    }
    // Any one arm ends a `select`, so one that has several needs no task in particular.
    blocked.retain(|(_, blockers)| blockers.len() == 1);
    let groups = Groups::of(if blocked.is_empty() { &[] } else { &tasks });
    let waits = blocked.into_iter().map(|(id, mut only)| (id, groups.awaited(only.remove(0)).needed_tasks()));
    let waits = Vec::from_iter(waits.filter(|(_, needed)| !needed.is_empty()));

    let (now, earlier) = (shared.clock.now(), std::mem::take(&mut cycles.found_at));
    for cycle in find_cycles(&waits) {
        let member = |id| tasks.binary_search_by_key(id, |task| task.id()).map(|position| tasks[position].clone());
        let mut members: Vec<Handle<Task>> = cycle.iter().flat_map(member).collect();
        if !members.iter().all(|task| task.lock().lifecycle.is_marked()) {
            continue;
        }
        let found_at = earlier.get(&cycle).copied().unwrap_or(now);
        cycles.found_at.insert(cycle, found_at);
        members.sort_unstable_by_key(|task| task.id());
        if now - found_at < STANDING_NS {
            may_change = true;
        } else if cycles.reported.insert(task_dump::likeness_of_all(&members)) {
            task_dump::warn_of_cycle(shared, &members);
        }
    }
    may_change
}
