//! The tasks of a simulated run that could run, and the choice of the next.
//!
//! In the *plain* order, a task goes on after a step, and the others wait their turn as with `--workers 1`. A seed's
//! strategy departs from that, and each departure is a choice that can be replayed or left out.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::strategy::Strategy;
use crate::choices::{Choices, Question};
use crate::scheduler::shared::timers::NEVER;
use crate::task::Task;
use crate::value::Handle;

pub(super) struct Ready {
    /// A replay has no strategy.
    strategy: Option<Strategy>,
    /// The tasks by their place in the plain order.
    queue: BTreeMap<i64, Handle<Task>>,
    places: HashMap<i64, i64>,
    admitted: i64,
    /// The tasks that may not run yet, by the time at which they may and their id.
    delayed: BTreeMap<(u64, i64), Handle<Task>>,
}

/// The next task, and the one that the plain order would have taken.
pub(super) struct Pick {
    pub(super) task: Handle<Task>,
    pub(super) plain: i64,
}

impl Ready {
    pub(super) fn new(strategy: Option<Strategy>) -> Ready {
        Ready { strategy, queue: BTreeMap::new(), places: HashMap::default(), admitted: 0, delayed: BTreeMap::new() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub(super) fn admit(&mut self, task: Handle<Task>, now: u64) {
        if let Some(strategy) = &mut self.strategy {
            strategy.admit(task.id(), now);
        }
        self.admitted += 1;
        self.places.insert(task.id(), self.admitted);
        self.queue.insert(self.admitted, task);
    }

    /// Takes a task out to run. The task `last` has just had a turn, and `goes_on` if that ended after a step.
    pub(super) fn pick(&mut self, last: i64, goes_on: bool, choices: &Choices, now: u64) -> Option<Pick> {
        let first = self.queue.first_key_value()?.1.id();
        let plain = if goes_on && self.places.contains_key(&last) { last } else { first };
        let draw = |_: &mut _| {
            self.strategy.as_mut().and_then(|it| it.pick(now)).filter(|&id| id != plain).unwrap_or(0) as u64
        };
        let chosen = choices.choose(Question::Switch, last as u64, draw) as i64;
        if self.strategy.is_none() && chosen == 0 {
            let others = self.queue.values().map(|task| task.id()).filter(|&id| id != plain);
            choices.pass_up(Question::Switch, last as u64, others.map(|id| id as u64));
        }
        let place = self.places.remove(&chosen).or_else(|| self.places.remove(&plain))?;
        Some(Pick { task: self.queue.remove(&place)?, plain })
    }

    pub(super) fn delay(&mut self, task: Handle<Task>, until: u64) {
        self.delayed.insert((until, task.id()), task);
    }

    /// Brings the end of a task's delay forward.
    pub(super) fn shorten_delay(&mut self, id: i64, from: u64, to: u64) {
        if let Some(task) = self.delayed.remove(&(from, id)) {
            self.delay(task, from.min(to));
        }
    }

    /// Returns when the first delay ends, or [`NEVER`].
    pub(super) fn next_release(&self) -> u64 {
        self.delayed.first_key_value().map_or(NEVER, |(&(until, _), _)| until)
    }

    pub(super) fn release_due(&mut self, now: u64) {
        while let Some(due) = self.delayed.first_entry().filter(|first| first.key().0 <= now) {
            let task = due.remove();
            self.admit(task, now);
        }
    }

    pub(super) fn clear(&mut self) {
        *self = Ready::new(self.strategy.take().map(Strategy::emptied));
    }

    /// Drops what is known of a task that has ended.
    pub(super) fn forget(&mut self, id: i64) {
        if let Some(strategy) = &mut self.strategy {
            strategy.forget(id);
        }
    }
}
