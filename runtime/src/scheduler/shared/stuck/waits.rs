//! Which tasks a blocked task waits for, and the cycles that those waits form.

use foldhash::HashMap;

use crate::failure::Site;
use crate::report::Kind;
use crate::task::record::Watcher;
use crate::task::{Blocker, Group, Mailbox, Task};
use crate::value::{Handle, Word};

/// The groups that have unfinished members, by the address of each mailbox in which tasks wait for them. Only the members
/// know their groups.
pub(crate) struct Groups(HashMap<Word, Handle<Group>>);

/// What a [`Blocker`] is to a script.
pub(crate) enum Awaited {
    /// The holder's id comes with the place where it took the mutex.
    Mutex(Handle<Mailbox>, Option<(i64, Site)>),
    /// A task, or the unfinished members of a group. In a `race`, one of them is enough.
    Ends {
        ids: Vec<i64>,
        is_race: bool,
    },
    Get(Handle<Mailbox>),
    Put(Handle<Mailbox>),
}

impl Groups {
    pub(crate) fn of(tasks: &[Handle<Task>]) -> Groups {
        let mut groups = HashMap::default();
        for task in tasks {
            for watcher in task.lock().watchers.iter().flat_map(|watchers| &watchers.list) {
                if let Watcher::Group(_, group) = watcher {
                    groups.entry(group.word()).or_insert_with(|| group.clone());
                }
            }
        }
        let by_latch = |group: Handle<Group>| group.latches().map(move |latch| (latch.word(), group.clone()));
        Groups(groups.into_values().flat_map(by_latch).collect())
    }

    /// The caller holds no task's lock.
    pub(crate) fn awaited(&self, blocker: Blocker) -> Awaited {
        match blocker {
            Blocker::Join(task) => Awaited::Ends { ids: vec![task.id()], is_race: false },
            Blocker::Put(mailbox) => Awaited::Put(mailbox),
            Blocker::Get(mailbox) => match (mailbox.kind(), self.0.get(&mailbox.word())) {
                (Kind::Mutex, _) => {
                    let holder = mailbox.holder();
                    Awaited::Mutex(mailbox, holder)
                }
                (Kind::End, Some(group)) => Awaited::Ends {
                    ids: group.unfinished().iter().map(|task| task.id()).collect(),
                    is_race: group.ends_with_any(&mailbox),
                },
                (Kind::End, None) => Awaited::Ends { ids: Vec::new(), is_race: false },
                _ => Awaited::Get(mailbox),
            },
        }
    }
}

impl Awaited {
    /// Returns the tasks of which each must go on, or end, before the wait can succeed.
    pub(crate) fn needed_tasks(&self) -> Vec<i64> {
        match self {
            Awaited::Mutex(_, Some((holder, _))) => vec![*holder],
            Awaited::Ends { ids, is_race } if !is_race || ids.len() == 1 => ids.clone(),
            _ => Vec::new(),
        }
    }
}

/// Returns cycles that share no task, each from its lowest id. `waits` gives each task, in order of id, with those that it
/// waits for.
pub(crate) fn find_cycles(waits: &[(i64, Vec<i64>)]) -> Vec<Vec<i64>> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        NotYet,
        OnPath,
        Done,
    }
    let mut visits = vec![Visit::NotYet; waits.len()];
    let mut cycles = Vec::new();
    for first in 0..waits.len() {
        let mut path = Vec::new();
        let mut next = Some(first);
        loop {
            match next.map(|task| (task, visits[task])) {
                Some((task, Visit::NotYet)) => {
                    visits[task] = Visit::OnPath;
                    path.push((task, waits[task].1.iter()));
                }
                Some((task, Visit::OnPath)) => {
                    let start = path.iter().rposition(|&(other, _)| other == task).expect("the task is on the path");
                    let mut cycle = Vec::new();
                    for (member, _) in path.drain(start..) {
                        visits[member] = Visit::Done;
                        cycle.push(waits[member].0);
                    }
                    let lowest = (0..cycle.len()).min_by_key(|&position| cycle[position]).unwrap_or(0);
                    cycle.rotate_left(lowest);
                    cycles.push(cycle);
                }
                _ => {}
            }
            let Some((task, awaited)) = path.last_mut() else { break };
            next = awaited.find_map(|id| waits.binary_search_by_key(id, |(other, _)| *other).ok());
            if next.is_none() {
                visits[*task] = Visit::Done;
                path.pop();
            }
        }
    }
    cycles
}

#[cfg(test)]
mod tests {
    use super::find_cycles;

    #[test]
    fn each_separate_cycle_is_found_once_without_the_tasks_that_lead_to_it() {
        let waits =
            [(1, vec![9, 4, 5]), (2, vec![3]), (3, vec![4]), (4, vec![2]), (5, vec![5]), (6, vec![3]), (7, vec![])];
        assert_eq!(find_cycles(&waits), [vec![2, 3, 4], vec![5]]);
        assert!(find_cycles(&[(1, vec![2, 3]), (2, vec![3]), (3, vec![])]).is_empty());
    }
}
