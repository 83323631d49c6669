//! Turns the steps of a simulated run into the events of its story.

use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

use super::acts::{Act, Arm, Call, show};
use crate::failure::{Failure, Site};
use crate::io::NetworkEvent;
use crate::report::{Effect, Event, Identity, Kind, Link, Stop, Turn, digest, one_line};
use crate::scheduler::shared::{Shared, held_mailboxes};
use crate::task::{Blocker, Cell, Group, Mailbox, Select, Task};
use crate::value::{Handle, ValueRef};

pub enum ActOutcome<'a> {
    Returned(ValueRef<'a>),
    Failed(&'a Failure),
    Paused,
}

/// What the narrator keeps from one call to the next.
#[derive(Default)]
pub(super) struct NarratorState {
    /// The latest call of each task.
    calls: HashMap<i64, Call>,
    /// The calls that each task has paused in, which are those of the finish of its wait.
    paused_in: HashMap<i64, SmallVec<[Site; 2]>>,
    /// The mailboxes and locks that each task could reach at its start.
    started_with: HashMap<i64, SmallVec<[Link; 1]>>,
}

/// A narrator for the running task.
pub struct Narrator<'w> {
    pub(super) state: &'w mut NarratorState,
    pub(super) shared: &'w Shared,
    pub(super) task: i64,
}

impl Narrator<'_> {
    /// Comes before a native, which may take its arguments over.
    pub fn begin(&mut self, act: Act, arguments: &[ValueRef<'_>]) {
        self.note_network(None);
        let shown = |value: ValueRef<'_>| show(value, &self.shared.reporter);
        let earlier = self.state.calls.remove(&self.task).unwrap_or_default();
        let given = match (act, arguments) {
            (Act::Sleep | Act::EndUpdate, [given]) | (Act::Send | Act::Unlock | Act::SetCell, [_, given]) => {
                shown(*given)
            }
            _ => String::new(),
        };
        let targets = match (act, arguments, &earlier.targets[..]) {
            // These two follow a call that has named the cell or the semaphore.
            (Act::EndUpdate, ..) | (Act::CountDown, _, [Link::Object(Identity { kind: Kind::Semaphore, .. })]) => {
                earlier.targets
            }
            (Act::Spawn | Act::Sleep | Act::Other, ..) | (_, [], _) => SmallVec::new(),
            (_, [first, ..], _) => self.links(*first),
        };
        let select = arguments.first().and_then(|&first| Handle::<Select>::from_value(first)).map(|select| {
            let arm = |(number, blocker)| Arm {
                number,
                target: self.blocker(&blocker),
                offered: select.offered(number, shown),
            };
            let arms = select.arms().into_iter().map(arm).collect();
            (select, arms)
        });
        self.state.calls.insert(self.task, Call { targets, given, select, message: None, has_paused: false });
    }

    /// Comes after a native, and after each finish of it.
    pub fn end(&mut self, act: Act, site: Site, outcome: ActOutcome<'_>) {
        let Some(mut call) = self.state.calls.remove(&self.task) else { return };
        let sites = if call.has_paused { self.state.paused_in.remove(&self.task) } else { None };
        let sites = sites.unwrap_or_else(|| smallvec![site]);
        self.note_network(Some(&sites));
        let told = match outcome {
            ActOutcome::Paused if std::mem::replace(&mut call.has_paused, true) => None,
            ActOutcome::Paused => call.waits(act),
            ActOutcome::Returned(result) => Some(call.returns(act, result, &self.shared.reporter)),
            ActOutcome::Failed(failure) if failure.is_cancel() => None,
            ActOutcome::Failed(failure) => {
                call.targets.push(Link::Error(digest(&failure.error().message)));
                Some((Effect::Reads, format!("meets an error: {}", one_line(&failure.error().message))))
            }
        };
        if let Some((effect, words)) = told {
            let event = |effect, words| Event {
                sites: sites.clone(),
                links: call.targets.clone(),
                message: call.message,
                ..self.event(effect, words)
            };
            if call.has_paused && !matches!(effect, Effect::Waits(_)) {
                self.note(event(Effect::EndsWait, String::new()));
            }
            if !words.is_empty() {
                self.note(event(effect, words));
            }
        }
        if let (Act::Spawn, &ActOutcome::Returned(task)) = (act, &outcome) {
            self.note_start(task);
        }
        if !matches!(outcome, ActOutcome::Paused) {
            // The story must not keep a select alive, with the mailboxes that it holds.
            call.select = None;
        }
        self.state.calls.insert(self.task, call);
    }

    fn note_start(&mut self, task: ValueRef<'_>) {
        let Some(task) = Handle::<Task>::from_value(task) else { return };
        let held = held_mailboxes(&task).into_iter().filter_map(|mailbox| self.blocker(&Blocker::Get(mailbox)));
        self.state.started_with.insert(task.id(), held.collect());
    }

    /// Notes that the task ends with an error.
    pub(in crate::scheduler::worker) fn fails(&mut self, failure: &Failure) {
        if !failure.is_cancel() {
            let words = format!("fails: {}", one_line(&failure.error().message));
            let links = smallvec![Link::ResultOf(self.task), Link::Error(digest(&failure.error().message))];
            self.note(Event { sites: failure.trace().into(), links, ..self.event(Effect::Changes, words) });
        }
    }

    pub(super) fn end_turn(&mut self, turn: &Turn) {
        self.note_network(None);
        let ends = |words: &str| Event {
            links: smallvec![Link::ResultOf(turn.task)],
            ..self.event(Effect::Changes, words.into())
        };
        match turn.stop {
            Stop::Cancelled => self.note(ends("ends, cancelled")),
            Stop::Returned => self.note(Event { effect: Effect::Returns, ..ends("returns") }),
            Stop::Exited => self.note(ends("exits")),
            _ => {}
        }
        if turn.stop.is_final() {
            if let Some(links) = self.state.started_with.remove(&turn.task).filter(|links| !links.is_empty()) {
                self.note(Event { links, ..self.event(Effect::LetsGo, String::new()) });
            }
            self.state.calls.remove(&turn.task);
            self.state.paused_in.remove(&turn.task);
        } else {
            self.state.paused_in.insert(turn.task, turn.sites[..].into());
        }
        self.shared.with_story(|story| story.end_turn(turn.task, &turn.sites));
    }

    /// Notes a choice of the simulation about the task, which is not running.
    pub(super) fn choice(&mut self, effect: Effect, words: String) {
        let sites = self.state.paused_in.get(&self.task).cloned().unwrap_or_default();
        self.shared.with_story(|story| story.note_placed(Event { sites, ..self.event(effect, words) }));
    }

    /// Notes what a simulated network has done since the last time, which is the task's doing unless it is a fault.
    pub(super) fn note_network(&mut self, sites: Option<&[Site]>) {
        let mut events = self.shared.io.simulated_network().map(|network| network.take_events()).unwrap_or_default();
        events.extend(self.shared.io.stand_in().map(|stand_in| stand_in.take_events()).unwrap_or_default());
        for NetworkEvent { time, connection, is_fault, words } in events {
            self.note(Event {
                time,
                task: (!is_fault).then_some(self.task),
                sites: sites.filter(|_| !is_fault).unwrap_or_default().into(),
                links: smallvec![Link::Connection(connection)],
                effect: if is_fault { Effect::DelayOrFault } else { Effect::Changes },
                message: None,
                words,
            });
        }
    }

    fn event(&self, effect: Effect, words: String) -> Event {
        Event::new(self.shared.clock.now(), self.task, effect, words)
    }

    fn note(&self, event: Event) {
        self.shared.with_story(|story| story.note(event));
    }

    fn links(&self, value: ValueRef<'_>) -> SmallVec<[Link; 1]> {
        if let Some(group) = Handle::<Group>::from_value(value) {
            return group.unfinished().iter().map(|task| Link::Task(task.id())).collect();
        }
        let link = if let Some(mailbox) = Handle::from_value(value) {
            self.blocker(&Blocker::Get(mailbox))
        } else if let Some(cell) = Handle::<Cell>::from_value(value) {
            Some(Link::Object(cell.identity(&self.shared.reporter)))
        } else if let Some(task) = Handle::<Task>::from_value(value) {
            Some(Link::Task(task.id()))
        } else {
            value.words().first().map(|&word| Link::Handle(word))
        };
        link.into_iter().collect()
    }

    fn blocker(&self, blocker: &Blocker) -> Option<Link> {
        let object = |mailbox: &Mailbox| Link::Object(mailbox.identity(&self.shared.reporter));
        match blocker {
            Blocker::Join(task) => Some(Link::Task(task.id())),
            Blocker::Get(mailbox) | Blocker::Put(mailbox) => (mailbox.kind() != Kind::End).then(|| object(mailbox)),
        }
    }
}
