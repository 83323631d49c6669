//! Picks the events that had a part in a failure, by following causes backwards from it.
//!
//! A task has a part from the moment that it failed or got stuck, or changed something that a task with a part used later.
//! All that it did before that moment may have led there.
//!
//! A task gets stuck because of what others have *not* done. So there, each task that has used something of a stuck task's
//! has a part up to its end, and so has each that was given what a stuck task waits for, and has ended. A task that runs out
//! of time is treated as a stuck one, together with those that it waits for.

use foldhash::{HashMap, HashSet};

use super::{Effect, Event, Link, Story};
use crate::report::{Identity, Kind, Verdict};

/// The line of a change leaves out an old value that is longer than this.
const MAX_OLD_BYTES: usize = 32;

/// An event that had a part, with the words that it has come to.
pub(super) struct Line<'s> {
    pub(super) event: &'s Event,
    pub(super) words: String,
}

impl Story {
    /// Events for which `is_the_scripts` is false are the library's own business. `is_shrunk` says that each of the
    /// simulation's faults is needed for the failure.
    pub(super) fn relevant(
        &self,
        verdict: &Verdict,
        is_shrunk: bool,
        is_the_scripts: impl Fn(&Event) -> bool,
    ) -> Vec<Line<'_>> {
        let mut links = self.culprits(verdict, is_shrunk, &is_the_scripts);
        let mut served = HashSet::default();
        let mut lines = Vec::new();
        for event in self.events.iter().rev().filter(|event| event.effect != Effect::LetsGo) {
            let words = match &event.effect {
                Effect::Waits(if_served) if served.remove(&event.task) => if_served,
                _ => &event.words,
            };
            if event.effect == Effect::EndsWait {
                served.insert(event.task);
            }
            let actor = event.task.map(Link::Task);
            let has_part = actor.is_some_and(|actor| links.contains(&actor));
            let is_cause = || event.effect.is_change() && event.links.iter().any(|it| links.contains(it));
            if !(has_part || is_cause()) || (event.effect == Effect::Switch && !is_shrunk) || !is_the_scripts(event) {
                continue;
            }
            // A task does not get a part by being started, cancelled or resumed.
            links.extend(event.links.iter().filter(|link| !matches!(link, Link::Task(_))).chain(&actor));
            lines.push(Line { event, words: words.clone() });
        }

        let is_bystander = |link: &Link| matches!(link, Link::Task(_)) && !links.contains(link);
        let is_about_bystanders = |event: &Event| !event.links.is_empty() && event.links.iter().all(is_bystander);
        let is_told =
            |line: &Line| !line.words.is_empty() && (line.event.effect != Effect::Returns || verdict.is_deadlock);
        lines.retain(|line| is_told(line) && !is_about_bystanders(line.event));
        lines.reverse();
        join_updates(lines)
    }

    /// Returns what has a part at the very end of the run.
    fn culprits(&self, verdict: &Verdict, is_shrunk: bool, is_the_scripts: impl Fn(&Event) -> bool) -> HashSet<Link> {
        let mut links: HashSet<Link> = verdict.tasks.iter().map(|&task| Link::Task(task)).collect();
        let waits = self.last_waits();
        let stuck = if verdict.is_deadlock { links.clone() } else { self.timed_out(verdict, &waits) };
        let events = || self.events.iter().filter(|event| event.effect != Effect::LetsGo && is_the_scripts(event));
        let of_stuck = events().filter(|event| event.task.is_some_and(|task| stuck.contains(&Link::Task(task))));
        let used: HashSet<&Link> = of_stuck
            .flat_map(|event| &event.links)
            .filter(|link| matches!(link, Link::Object(_) | Link::Handle(_)))
            .collect();
        let users = events().filter(|event| event.links.iter().any(|link| used.contains(link)));

        let is_lock = |link: &Link| matches!(link, Link::Object(Identity { kind: Kind::Mutex, .. }));
        let awaited: HashSet<&Link> =
            stuck.iter().filter_map(|task| waits.get(task).copied()).flatten().filter(|link| !is_lock(link)).collect();
        let ends = self.events.iter().filter(|event| event.effect == Effect::LetsGo);
        let leavers = ends.filter(|event| event.links.iter().any(|link| awaited.contains(link)));
        links.extend(users.chain(leavers).filter_map(|event| event.task).map(Link::Task));

        links.extend(stuck.iter().copied().chain(verdict.link()));
        for fault in self.events.iter().filter(|event| is_shrunk && event.effect == Effect::DelayOrFault) {
            links.extend(fault.task.map(Link::Task).iter().chain(&fault.links));
        }
        links
    }

    /// Returns what each task was waiting for when it was cancelled, or at the end of the run.
    fn last_waits(&self) -> HashMap<Link, &[Link]> {
        let mut waits = HashMap::default();
        for event in &self.events {
            let Some(task) = event.task.map(Link::Task) else { continue };
            match event.effect {
                // A later wait before this one has ended is that of a `defer`.
                Effect::Waits(_) => _ = waits.entry(task).or_insert(&event.links[..]),
                Effect::EndsWait => _ = waits.remove(&task),
                _ => {}
            }
        }
        waits
    }

    /// Returns the task that a failed one has last given up on, and all that this was waiting for or has then cancelled.
    fn timed_out(&self, verdict: &Verdict, waits: &HashMap<Link, &[Link]>) -> HashSet<Link> {
        let with_error = self.events.iter().filter(|event| verdict.link().is_some_and(|it| event.links.contains(&it)));
        let failed: HashSet<i64> = with_error.filter_map(|event| event.task).chain(verdict.tasks.clone()).collect();
        let gives_up =
            |event: &Event| event.effect == Effect::GivesUp && event.task.is_some_and(|it| failed.contains(&it));
        let Some(last) = self.events.iter().rposition(gives_up) else { return HashSet::default() };

        let mut leads_to: HashMap<Link, Vec<Link>> =
            waits.iter().map(|(&task, links)| (task, links.to_vec())).collect();
        for event in self.events.range(last..) {
            if let Some(task) = event.task {
                leads_to.entry(Link::Task(task)).or_default().extend(&event.links);
            }
        }
        let mut pending = self.events[last].links.to_vec();
        let mut tasks = HashSet::default();
        while let Some(link) = pending.pop() {
            if matches!(link, Link::Task(_)) && tasks.insert(link) {
                pending.extend(leads_to.remove(&link).unwrap_or_default());
            }
        }
        tasks
    }
}

/// Makes one line of taking a value and putting it back, where no other task has done anything between the two.
fn join_updates(lines: Vec<Line<'_>>) -> Vec<Line<'_>> {
    let mut joined = Vec::<Line>::with_capacity(lines.len());
    for line in lines {
        if let Effect::PutsBack(new) = &line.event.effect
            && let Some(last) = joined.iter_mut().rfind(|last| last.event.effect != Effect::Switch)
            && let Effect::Takes(old) = &last.event.effect
            && let [Link::Object(object)] = line.event.links[..]
            && (last.event.task, &last.event.links) == (line.event.task, &line.event.links)
        {
            // Two values that have been cut may differ, although their texts do not.
            last.words = match (old == new, old.len() > MAX_OLD_BYTES) {
                (true, _) if !new.contains('…') => format!("finds {new} in {object}"),
                (false, false) => format!("changes {object} from {old} to {new}"),
                _ => format!("leaves {new} in {object}"),
            };
        } else {
            joined.push(line);
        }
    }
    joined
}
