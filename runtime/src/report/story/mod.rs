//! The story of a simulated run that has failed: who did what, where and when.
//!
//! The run notes each *event* here. At its end, `relevance.rs` picks those that led to the failure, `nearness.rs` and
//! `clues.rs` shorten a long list of them, and `telling.rs` writes them down.

mod clues;
mod nearness;
mod relevance;
mod telling;

use std::collections::{BTreeSet, VecDeque};

use smallvec::SmallVec;

use super::failures::{Verdict, digest};
use super::identity::Identity;
use crate::failure::Site;

/// A run keeps this many of its latest events. More would follow causes further back, and take more memory.
const KEPT_EVENTS: usize = 200_000;

#[derive(Default)]
pub(crate) struct Story {
    events: VecDeque<Event>,
    /// How many of the last events are of the turn that is under way, and know only their innermost site.
    unplaced: usize,
    /// Whether earlier events have been dropped.
    is_cut: bool,
    /// The tasks that were slowed down because they seemed to spin.
    pub(crate) spinners: BTreeSet<i64>,
}

pub(crate) struct Event {
    pub(crate) time: u64,
    /// A fault of the network has no task.
    pub(crate) task: Option<i64>,
    /// The calls that the task was in, innermost first.
    pub(crate) sites: SmallVec<[Site; 2]>,
    pub(crate) links: SmallVec<[Link; 1]>,
    pub(crate) effect: Effect,
    pub(crate) message: Option<Message>,
    /// These words follow "task 2". An event that has none only links others.
    pub(crate) words: String,
}

/// Something through which one task can affect another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Link {
    Object(Identity),
    /// The task itself, which another starts, cancels or resumes.
    Task(i64),
    ResultOf(i64),
    /// The digest of an error, which passes from task to task.
    Error(u64),
    Connection(u64),
    /// The address of a handle that has no identity.
    Handle(u64),
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Effect {
    Reads,
    Changes,
    /// The task ends with a result, which is told only where another is left waiting.
    Returns,
    /// The task begins to wait. If the wait is served, these words replace those of the event.
    Waits(String),
    /// The task's wait has been served, which is a change.
    EndsWait,
    /// The task takes this value out of a mutex or a cell.
    Takes(String),
    PutsBack(String),
    /// The task stops waiting for another, as a `timeout` does.
    GivesUp,
    /// The task has ended, and had been started with these objects.
    LetsGo,
    /// The simulation has changed the order of tasks.
    Switch,
    /// The simulation has held a task up, or has broken a connection.
    DelayOrFault,
}

/// The digest of the text of a message that an event puts in its first link, or takes from there.
#[derive(Clone, Copy)]
pub(crate) enum Message {
    Given(u64),
    Taken(u64),
}

/// How much of a story is told.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Telling {
    Short,
    Whole,
}

impl Verdict {
    fn link(&self) -> Option<Link> {
        self.message.as_deref().map(|message| Link::Error(digest(message)))
    }
}

impl Effect {
    fn is_change(&self) -> bool {
        !matches!(self, Effect::Reads | Effect::GivesUp | Effect::LetsGo)
    }

    fn is_choice(&self) -> bool {
        matches!(self, Effect::Switch | Effect::DelayOrFault)
    }
}

impl Event {
    pub(crate) fn new(time: u64, task: i64, effect: Effect, words: String) -> Event {
        Event { time, task: Some(task), sites: SmallVec::new(), links: SmallVec::new(), effect, message: None, words }
    }
}

impl Story {
    pub(crate) fn note(&mut self, event: Event) {
        if self.events.len() == KEPT_EVENTS {
            self.events.pop_front();
            self.is_cut = true;
        }
        self.events.push_back(event);
        self.unplaced += 1;
    }

    /// Notes the end of a turn, with the calls that the task has paused in. They are those of each event that knows only
    /// the same innermost site, or none.
    pub(crate) fn end_turn(&mut self, task: i64, sites: &[Site]) {
        for event in self.events.iter_mut().rev().take(std::mem::take(&mut self.unplaced)) {
            if event.task == Some(task) && event.sites.len() <= 1 && sites.starts_with(&event.sites) {
                event.sites = sites.into();
            }
        }
    }

    /// Notes an event between two turns.
    pub(crate) fn note_placed(&mut self, event: Event) {
        self.note(event);
        self.unplaced = 0;
    }
}
