//! Which tasks a blocked task waits for, and the cycles that those waits form.

use std::sync::Arc;

use foldhash::HashMap;

use crate::failure::Site;
use crate::report::Kind;
use crate::task::record::Watcher;
use crate::task::{Blocker, Group, Mailbox, Task};
use crate::value::{Handle, Word};

/// The groups that have unfinished members, by the address of each mailbox in which tasks wait for them. Only the members
/// know their groups.
pub(crate) struct Groups(HashMap<Word, (Handle<Group>, TaskIds)>);

/// All the tasks that wait for one group share one list of its members.
pub(crate) type TaskIds = Arc<[i64]>;

/// What a [`Blocker`] is to a script.
pub(crate) enum Awaited {
    /// The holder's id comes with the place where it took the mutex.
    Mutex(Handle<Mailbox>, Option<(i64, Site)>),
    /// A task, or the unfinished members of a group. In a `race`, one of them is enough.
    Ends {
        ids: TaskIds,
        is_race: bool,
    },
    Get(Handle<Mailbox>),
    Put(Handle<Mailbox>),
}

impl Groups {
    /// The caller holds no task's lock.
    pub(crate) fn of(tasks: &[Handle<Task>]) -> Groups {
        let mut groups = HashMap::default();
        for task in tasks {
            for watcher in task.lock().watchers.iter().flat_map(|watchers| &watchers.list) {
                if let Watcher::Group(_, group) = watcher {
                    groups.entry(group.word()).or_insert_with(|| group.clone());
                }
            }
        }
        let by_latch = |group: Handle<Group>| {
            let members: TaskIds = group.unfinished().iter().map(|task| task.id()).collect();
            group.latches().map(move |latch| (latch.word(), (group.clone(), members.clone())))
        };
        Groups(groups.into_values().flat_map(by_latch).collect())
    }

    pub(crate) fn awaited(&self, blocker: Blocker) -> Awaited {
        match blocker {
            Blocker::Join(task) => Awaited::Ends { ids: [task.id()].into(), is_race: false },
            Blocker::Put(mailbox) => Awaited::Put(mailbox),
            Blocker::Get(mailbox) => match (mailbox.kind(), self.0.get(&mailbox.word())) {
                (Kind::Mutex, _) => {
                    let holder = mailbox.holder();
                    Awaited::Mutex(mailbox, holder)
                }
                (Kind::End, Some((group, members))) => {
                    Awaited::Ends { ids: members.clone(), is_race: group.ends_with_any(&mailbox) }
                }
                (Kind::End, None) => Awaited::Ends { ids: [].into(), is_race: false },
                _ => Awaited::Get(mailbox),
            },
        }
    }
}

impl Awaited {
    /// Returns the tasks of which each must go on, or end, before the wait can succeed.
    pub(crate) fn needed_tasks(&self) -> TaskIds {
        match self {
            Awaited::Mutex(_, Some((holder, _))) => [*holder].into(),
            Awaited::Ends { ids, is_race } if !is_race || ids.len() == 1 => ids.clone(),
            _ => TaskIds::default(),
        }
    }
}

/// Returns cycles that share no task, each from its lowest id. `waits` gives each task, in order of id, with those that it
/// waits for.
pub(crate) fn find_cycles(waits: &[(i64, TaskIds)]) -> Vec<Vec<i64>> {
    // Each list is a node too, after the tasks, so that it is read once however many tasks wait for it.
    let mut edges = vec![Vec::new(); waits.len()];
    let mut lists = HashMap::default();
    for (task, (_, ids)) in waits.iter().enumerate() {
        let list = *lists.entry(ids.as_ptr()).or_insert_with(|| {
            edges.push(ids.iter().filter_map(|id| waits.binary_search_by_key(id, |wait| wait.0).ok()).collect());
            edges.len() - 1
        });
        edges[task].push(list);
    }
    let ids_of = |nodes: Vec<usize>| {
        let mut cycle = Vec::from_iter(nodes.into_iter().filter_map(|node| Some(waits.get(node)?.0)));
        let lowest = (0..cycle.len()).min_by_key(|&position| cycle[position]).unwrap_or(0);
        cycle.rotate_left(lowest);
        cycle
    };
    separate_cycles(&edges).into_iter().map(ids_of).collect()
}

/// Returns cycles that share no node, by a depth-first search.
fn separate_cycles(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    #[derive(Clone, Copy)]
    enum Visit {
        NotYet,
        OnPath,
        Done,
    }
    let mut visits = vec![Visit::NotYet; edges.len()];
    let mut cycles = Vec::new();
    for first in 0..edges.len() {
        let mut path = Vec::new();
        let mut next = Some(first);
        loop {
            match next.map(|node| (node, visits[node])) {
                Some((node, Visit::NotYet)) => {
                    visits[node] = Visit::OnPath;
                    path.push((node, edges[node].iter()));
                }
                Some((node, Visit::OnPath)) => {
                    let start = path.iter().rposition(|&(other, _)| other == node).expect("the node is on the path");
                    let cycle = Vec::from_iter(path.drain(start..).map(|(member, _)| member));
                    for &member in &cycle {
                        visits[member] = Visit::Done;
                    }
                    cycles.push(cycle);
                }
                _ => {}
            }
            let Some((node, targets)) = path.last_mut() else { break };
            next = targets.next().copied();
            if next.is_none() {
                visits[*node] = Visit::Done;
                path.pop();
            }
        }
    }
    cycles
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cycles_of(waits: &[(i64, &[i64])]) -> Vec<Vec<i64>> {
        find_cycles(&Vec::from_iter(waits.iter().map(|&(id, awaited)| (id, awaited.into()))))
    }

    #[test]
    fn each_separate_cycle_is_found_once_without_the_tasks_that_lead_to_it() {
        let found = cycles_of(&[(1, &[9, 4, 5]), (2, &[3]), (3, &[4]), (4, &[2]), (5, &[5]), (6, &[3]), (7, &[])]);
        assert_eq!(found, [vec![2, 3, 4], vec![5]]);
        assert!(cycles_of(&[(1, &[2, 3]), (2, &[3]), (3, &[])]).is_empty());
    }

    /// Reading the list for each task would take ten billion steps.
    #[test]
    fn a_list_that_many_tasks_wait_for_is_read_once() {
        let members: TaskIds = (100_000..200_000).collect();
        let waiters = (0..100_000).map(|id| (id, members.clone()));
        let waits = Vec::from_iter(waiters.chain([(199_999, [7].into())]));
        assert_eq!(find_cycles(&waits), [[7, 199_999]]);
    }
}
