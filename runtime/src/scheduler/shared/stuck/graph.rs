//! Finds the stuck tasks, from the handles that tasks hold.
//!
//! Only the *waiters* are read: the tasks that wait with no deadline. The search follows all that they hold, and counts the
//! references that it passes. An object that has more references than that is also held from outside, by a task that can
//! run, a constant or a host. Whatever such an object reaches is *live*, and so is a waiter that something live could wake:
//!
//! | The waiter | is live if |
//! |---|---|
//! | waits in a mailbox, a latch or a semaphore | that is live, or is a ticker |
//! | waits for a mutex, or joins a task | the holder, or that task, is live |
//! | any | its own handle is live, and so it could be cancelled or resumed |
//!
//! The first and the last row also need a live task whose code could do that, which the program knows from the task's
//! *origin*: the place where it was spawned.
//!
//! A live waiter makes all that it holds live. The waiters that are left are stuck.

use std::cell::OnceCell;
use std::collections::hash_map::Entry;
use std::sync::atomic::Ordering::Acquire;

use foldhash::{HashMap, HashSet};

use super::holdings::{Holdings, Object};
use crate::failure::Site;
use crate::report::Kind;
use crate::scheduler::shared::{Program, Shared, Waking};
use crate::task::lifecycle::Phase;
use crate::task::record::{Record, Role, Wait};
use crate::task::{Blocker, Task};
use crate::value::{Handle, Word};

/// The result of a search.
pub(crate) struct Stuck {
    /// The stuck tasks, in order of id.
    pub(crate) tasks: Vec<Handle<Task>>,
    /// About how many words the search has read.
    pub(crate) work: u64,
    holds: Vec<Edge>,
    /// The same references, reversed and in order. Only a report needs them.
    held_by: OnceCell<Vec<Edge>>,
    nodes: HashMap<Word, Node>,
    is_live: Vec<bool>,
    waiter_ids: Vec<i64>,
}

/// The waiters come first, in order of id, and then the objects.
type Node = u32;
type Edge = (Node, Node);

#[derive(Default)]
struct Graph {
    waiter_ids: Vec<i64>,
    /// Each object, with the number of its references that are accounted for. The first are the waiters' handles.
    objects: Vec<(Object, i64)>,
    nodes: HashMap<Word, Node>,
    holds: Vec<Edge>,
    wakes: Vec<Edge>,
    /// These are moved to `wakes` once a live task has code for that way of waking.
    wakes_by_code: HashMap<Waking, Vec<Edge>>,
    roots: Vec<Node>,
}

/// Only one search may be under way at a time.
pub(crate) fn find_stuck(shared: &Shared) -> Stuck {
    let mut stuck = search(shared);
    // Counts are read one after another, so a task that moves a reference just then could be missed. It is not missed twice.
    if !stuck.tasks.is_empty() {
        let first: HashSet<i64> = std::mem::take(&mut stuck.tasks).iter().map(|task| task.id()).collect();
        stuck = search(shared);
        stuck.tasks.retain(|task| first.contains(&task.id()));
    }
    stuck
}

fn search(shared: &Shared) -> Stuck {
    let spawned = shared.spawned.0.load(Acquire);
    let mut waiters = shared.unfinished_tasks();
    let unfinished = waiters.len();
    // The origins of live tasks. One that was spawned just now may be missing from the list, and could be anything.
    let mut origins = HashSet::from_iter((shared.spawned.0.load(Acquire) != spawned).then_some(Site::UNKNOWN));
    waiters.retain(|task| {
        let mut record = task.lock();
        let is_waiter = record.lifecycle.mark_if_waiter().is_some();
        origins.extend((!is_waiter).then_some(record.spawned_at));
        is_waiter
    });

    let mut graph = Graph { waiter_ids: waiters.iter().map(|task| task.id()).collect(), ..Graph::default() };
    let mut holdings = Holdings::default();
    for task in &waiters {
        graph.node(task.word(), Object::Task(task.clone()));
        // One reference is the registry's, and one is in `waiters`.
        graph.objects.last_mut().expect("each waiter is listed once").1 += 2;
    }
    for (waiter, task) in (0..).zip(&waiters) {
        graph.add_waiter(waiter, task, &mut holdings);
    }
    graph.add_contents(&mut holdings);
    let held_outside = graph.held_outside();
    let woken =
        Vec::from_iter((0..).zip(&waiters).filter(|(_, task)| !task.lock().lifecycle.is_marked()).map(|it| it.0));

    // If no task can run, it makes no difference what the constants hold.
    let is_any_active = waiters.len() < unfinished || !woken.is_empty() || shared.spawned.0.load(Acquire) != spawned;
    let roots = if is_any_active { [held_outside, woken].concat() } else { Vec::new() };
    graph.admit_wakes(&origins, &*shared.program);
    let is_live = loop {
        let is_live = graph.spread(roots.clone());
        let live_waiters = waiters.iter().zip(&is_live).filter(|(_, is_live)| **is_live);
        origins = live_waiters.map(|(task, _)| task.lock().spawned_at).collect();
        if !graph.admit_wakes(&origins, &*shared.program) {
            break is_live;
        }
    };
    let tasks = waiters.into_iter().zip(&is_live).filter(|(_, is_live)| !**is_live).map(|(task, _)| task).collect();
    let work = holdings.reach.work + (unfinished + graph.objects.len()) as u64;
    Stuck {
        tasks,
        work,
        holds: graph.holds,
        held_by: OnceCell::new(),
        nodes: graph.nodes,
        is_live,
        waiter_ids: graph.waiter_ids,
    }
}

impl Graph {
    /// Returns the node of an object. The graph keeps one reference to each, so that no address is used twice.
    fn node(&mut self, word: Word, object: Object) -> Node {
        match self.nodes.entry(word) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                self.objects.push((object, 1));
                *new.insert((self.waiter_ids.len() + self.objects.len() - 1) as Node)
            }
        }
    }

    fn account_for(&mut self, object: Node, references: usize) {
        self.objects[object as usize - self.waiter_ids.len()].1 += references as i64;
    }

    fn add_found(&mut self, holder: Node, holdings: &mut Holdings) {
        for (word, object) in holdings.found.drain(..) {
            let held = self.node(word, object);
            self.account_for(held, 1);
            self.holds.push((holder, held));
        }
    }

    fn add_waiter(&mut self, waiter: Node, task: &Task, holdings: &mut Holdings) {
        let record = task.lock();
        if !record.lifecycle.is_marked() {
            return;
        }
        holdings.add_task(&record);
        let (blockers, obeys_handle) = (record.blockers(), obeys_handle(&record));
        drop(record);

        self.add_found(waiter, holdings);
        let handle = waiter + self.waiter_ids.len() as Node;
        self.account_for(handle, blockers.len());
        if obeys_handle {
            self.wakes_by_code.entry(Waking::ByHandle).or_default().push((handle, waiter));
        }
        for blocker in blockers {
            self.add_blocker(waiter, blocker);
        }
    }

    fn add_blocker(&mut self, waiter: Node, blocker: Blocker) {
        let is_sender = matches!(blocker, Blocker::Put(_));
        let awaited = match blocker {
            Blocker::Join(task) => Some(task.id()),
            Blocker::Get(mailbox) | Blocker::Put(mailbox) => match mailbox.kind() {
                Kind::Mutex => mailbox.holder().map(|(id, _)| id),
                Kind::Ticker => None,
                _ if !is_sender && mailbox.has_producer() => None,
                kind => {
                    let made_at = mailbox.made_at();
                    let waking =
                        if is_sender { Waking::Sender { made_at } } else { Waking::Receiver { kind, made_at } };
                    let mailbox = self.node(mailbox.word(), Object::Mailbox(mailbox));
                    return self.wakes_by_code.entry(waking).or_default().push((mailbox, waiter));
                }
            },
        };
        match awaited.and_then(|id| self.waiter_ids.binary_search(&id).ok()) {
            Some(other) => self.wakes.push((other as Node, waiter)),
            None => self.roots.push(waiter),
        }
    }

    /// Adds the wakes that tasks from these places could make, and returns whether there were any.
    fn admit_wakes(&mut self, origins: &HashSet<Site>, program: &dyn Program) -> bool {
        let before = self.wakes.len();
        let is_possible =
            |&waking: &Waking, _: &mut _| origins.iter().any(|&origin| program.could_wake(origin, waking));
        self.wakes.extend(self.wakes_by_code.extract_if(is_possible).flat_map(|(_, wakes)| wakes));
        self.wakes.len() > before
    }

    fn add_contents(&mut self, holdings: &mut Holdings) {
        let mut next = 0;
        while let Some((object, _)) = self.objects.get(next) {
            holdings.add_contents(object);
            self.add_found((self.waiter_ids.len() + next) as Node, holdings);
            next += 1;
        }
    }

    /// Holders are read before what they hold, so a task that takes a part and then lets go of the whole is not missed.
    fn held_outside(&self) -> Vec<Node> {
        let nodes = (self.waiter_ids.len() as Node..).zip(&self.objects);
        let outside = nodes.filter(|(_, (object, accounted))| object.references() != *accounted).map(|(node, _)| node);
        outside.chain(self.roots.iter().copied()).collect()
    }

    /// Returns, for each node, whether one of these reaches it.
    fn spread(&self, mut pending: Vec<Node>) -> Vec<bool> {
        let mut edges = [&self.holds[..], &self.wakes].concat();
        edges.sort_unstable();
        let mut is_live = vec![false; self.waiter_ids.len() + self.objects.len()];
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut is_live[node as usize], true) {
                pending.extend(targets(&edges, node));
            }
        }
        is_live
    }
}

/// Whether a cancel or a `resume` could end a task's wait. No script has the handle of a task that serves a request, and
/// the server cancels such a task only to shut down.
fn obeys_handle(record: &Record) -> bool {
    let is_shielded = matches!(record.lifecycle.phase(), Phase::Blocked { shielded: true, .. });
    record.role != Role::Handler && (!is_shielded || matches!(record.wait, Wait::Park))
}

fn targets(sorted: &[Edge], from: Node) -> impl Iterator<Item = Node> {
    let first = sorted.partition_point(|edge| edge.0 < from);
    sorted[first..].iter().take_while(move |edge| edge.0 == from).map(|edge| edge.1)
}

/// Finds a task in a list that is in order of id.
pub(crate) fn task_with(id: i64, tasks: &[Handle<Task>]) -> Option<&Handle<Task>> {
    tasks.binary_search_by_key(&id, |task| task.id()).ok().map(|position| &tasks[position])
}

impl Stuck {
    pub(crate) fn contains(&self, id: i64) -> bool {
        task_with(id, &self.tasks).is_some()
    }

    /// Whether a live task holds the object at an address.
    pub(crate) fn is_live(&self, word: Word) -> bool {
        self.nodes.get(&word).is_some_and(|&node| self.is_live[node as usize])
    }

    /// Returns the ids of the waiters that hold the object at an address, in order.
    pub(crate) fn holders(&self, word: Word) -> Vec<i64> {
        let held_by = self.held_by.get_or_init(|| {
            let mut reversed = Vec::from_iter(self.holds.iter().map(|&(holder, held)| (held, holder)));
            reversed.sort_unstable();
            reversed
        });
        let mut pending = Vec::from_iter(self.nodes.get(&word).copied());
        let mut seen = HashSet::default();
        while let Some(node) = pending.pop() {
            pending.extend(targets(held_by, node).filter(|&holder| seen.insert(holder)));
        }
        let mut ids = Vec::from_iter(seen.iter().filter_map(|&node| self.waiter_ids.get(node as usize).copied()));
        ids.sort_unstable();
        ids
    }
}
