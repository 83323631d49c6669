//! Looks for tasks that wait in a cycle for each other's mutexes and results. Any run warns of one, and a strict run fails.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::stuck::{Awaited, Groups, find_cycles, task_with};
use super::{ExitState, Shared, task_dump};
use crate::task::lifecycle::Phase;
use crate::task::{Role, Task};
use crate::value::Handle;

/// A wait that only a cancel could end is reported once it has stood for this long. The cancel may be on its way.
pub(super) const STANDING_NS: u64 = 300_000_000;

#[derive(Default)]
pub(super) struct WaitCycles {
    /// The cycles of the last check.
    found: HashMap<Vec<i64>, Found>,
    /// The likeness of each cycle that has been reported, so that one bug is reported once.
    reported: HashSet<BTreeSet<u64>>,
}

#[derive(Clone, Copy)]
struct Found {
    at: u64,
    /// A `timeout` or the like has covered the cycle, so the script may intend to break it.
    is_covered: bool,
}

impl WaitCycles {
    /// Returns whether another check could find more, even if no task is woken before it.
    pub(super) fn check(&mut self, shared: &Shared) -> bool {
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
        let cycles = find_cycles(&Vec::from_iter(waits.filter(|(_, needed)| !needed.is_empty())));

        let may_fail = shared.mode.is_strict && !cycles.is_empty();
        let is_at_rest = may_fail && are_all_blocked(shared);
        let covered = if may_fail { covered_tasks(&tasks, &groups) } else { HashSet::default() };
        let (now, earlier) = (shared.clock.now(), std::mem::take(&mut self.found));
        for cycle in cycles {
            let mut members = Vec::from_iter(cycle.iter().filter_map(|&id| task_with(id, &tasks)).cloned());
            if !members.iter().all(|task| task.lock().lifecycle.is_marked()) {
                continue;
            }
            let mut found = earlier.get(&cycle).copied().unwrap_or(Found { at: now, is_covered: false });
            found.is_covered |= cycle.iter().any(|id| covered.contains(id));
            self.found.insert(cycle, found);
            members.sort_unstable_by_key(|task| task.id());
            let has_stood = now - found.at >= STANDING_NS;
            let counts = may_fail && !found.is_covered && members.iter().any(|it| it.lock().role != Role::Background);
            if counts && (has_stood || is_at_rest) {
                let reason = "some tasks wait in a cycle, which only a cancel could break";
                shared.end_with_report(ExitState::Deadlock, || {
                    task_dump::report_deadlock(shared, reason, &members, None)
                });
                break;
            } else if !has_stood {
                may_change = true;
            } else if self.reported.insert(task_dump::likeness_of_all(&members)) {
                task_dump::warn_of_cycle(shared, &members);
            }
        }
        may_change
    }
}

/// Whether no task can run just now, so that none is about to cancel another.
pub(super) fn are_all_blocked(shared: &Shared) -> bool {
    shared.unfinished_tasks().iter().all(|task| matches!(task.lock().lifecycle.phase(), Phase::Blocked { .. }))
}

/// Returns the tasks whose end is awaited by a `timeout`, a `select` or a `race`, and all whose end those wait for.
fn covered_tasks(tasks: &[Handle<Task>], groups: &Groups) -> HashSet<i64> {
    // Each list of members is followed once, however many tasks wait for it.
    let mut followed = HashMap::default();
    let mut follow = |task: &Task, only_races: bool, pending: &mut Vec<i64>| {
        let blockers = task.lock().blockers();
        for blocker in blockers {
            if let Awaited::Ends { ids, is_race } = groups.awaited(blocker)
                && (is_race || !only_races)
                && followed.insert(ids.as_ptr(), ids.clone()).is_none()
            {
                pending.extend(ids.iter());
            }
        }
    };
    let mut pending = Vec::new();
    for task in tasks {
        let latch = task.lock().watchers.as_ref().and_then(|watchers| watchers.latch.clone());
        pending.extend(latch.is_some_and(|latch| latch.has_waiters()).then_some(task.id()));
        follow(task, true, &mut pending);
    }
    let mut covered = HashSet::default();
    while let Some(id) = pending.pop() {
        if let Some(task) = task_with(id, tasks).filter(|_| covered.insert(id)) {
            follow(task, false, &mut pending);
        }
    }
    covered
}
