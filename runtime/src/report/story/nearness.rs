//! Shortens a long story to the lines that are nearest to the failure in cause, rather than in time.
//!
//! A line has up to two causes: the line before it in its own task, and the line of another that sent its message, wrote
//! its value or started its task.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;

use super::clues::lines_about;
use super::relevance::Line;
use super::{Effect, Link, Message};
use crate::report::Verdict;

// How far a cause is from its effect. A chain of messages explains more than a task's own past does.
const THROUGH_MESSAGE: u32 = 1;
const THROUGH_OTHER: u32 = 3;
const WITHIN_TASK: u32 = 3;

/// So many of the simulation's own choices are kept, however far they are.
const MAX_CHOICES: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    Task(i64),
    Link(Link),
    Message(Link, u64),
}

/// Returns at most `count` of the lines, in their order. Up to two thirds are those that the error's message points to.
pub(super) fn nearest<'s>(lines: Vec<Line<'s>>, verdict: &Verdict, count: usize) -> Vec<Line<'s>> {
    if lines.len() <= count {
        return lines;
    }
    let (causes, latest) = causes(&lines);
    let ends = verdict.tasks.iter().map(|&task| Source::Task(task)).chain(verdict.link().map(Source::Link));
    // Of two lines that are equally near, the later comes first.
    let mut pending = BinaryHeap::from_iter(ends.filter_map(|end| latest.get(&end)).map(|&at| (Reverse(0), at)));
    if pending.is_empty() {
        pending.push((Reverse(0), lines.len() - 1));
    }
    let mut is_reached = vec![false; lines.len()];
    let choices = (0..lines.len()).filter(|&at| lines[at].event.effect.is_choice()).take(MAX_CHOICES);
    let mut kept = Vec::new();
    for at in choices {
        kept.extend(with_neighbours(at, &lines));
        pending.push((Reverse(WITHIN_TASK), at));
    }
    // What another task has done last is often why a stuck one waits in vain.
    let last_lines = latest.iter().filter(|(source, _)| verdict.is_deadlock && matches!(source, Source::Task(_)));
    pending.extend(last_lines.map(|(_, &at)| (Reverse(WITHIN_TASK), at)));
    kept.extend(verdict.message.iter().flat_map(|message| lines_about(message, &lines, count * 2 / 3)));
    while kept.len() < count
        && let Some((Reverse(distance), at)) = pending.pop()
    {
        if !std::mem::replace(&mut is_reached[at], true) {
            kept.extend(((distance == 0 || !is_sleep(&lines[at])) && !kept.contains(&at)).then_some(at));
            pending.extend(causes[at].iter().flatten().map(|&(cause, step)| (Reverse(distance + step), cause)));
        }
    }
    lines.into_iter().enumerate().filter(|(at, _)| kept.contains(at)).map(|(_, line)| line).collect()
}

/// A fault of the network comes with the lines just before and after it on its connection.
fn with_neighbours(at: usize, lines: &[Line<'_>]) -> impl Iterator<Item = usize> {
    let links = &lines[at].event.links;
    let is_near = |&other: &usize| !links.is_empty() && lines[other].event.links == *links;
    [(0..at).rfind(is_near), Some(at), (at + 1..lines.len()).find(is_near)].into_iter().flatten()
}

fn is_sleep(line: &Line<'_>) -> bool {
    matches!(line.event.effect, Effect::Waits(_)) && line.event.links.is_empty()
}

/// The position of a line, and its distance from its effect.
type Cause = Option<(usize, u32)>;

/// Returns the causes of each line, and the last line of each source.
fn causes(lines: &[Line<'_>]) -> (Vec<[Cause; 2]>, HashMap<Source, usize>) {
    let mut latest = HashMap::default();
    let mut causes = Vec::with_capacity(lines.len());
    for (at, line) in lines.iter().enumerate() {
        let event = line.event;
        let find = |source, distance| latest.get(&source).map(|&cause| (cause, distance));
        let own = event.task.and_then(|task| {
            let step = if is_sleep(line) { 0 } else { WITHIN_TASK };
            find(Source::Task(task), step).or_else(|| find(Source::Link(Link::Task(task)), step.min(THROUGH_MESSAGE)))
        });
        let other = event.links.first().and_then(|&link| match event.message {
            Some(Message::Taken(digest)) => find(Source::Message(link, digest), THROUGH_MESSAGE),
            Some(Message::Given(_)) => None,
            None => find(Source::Link(link), THROUGH_OTHER),
        });
        causes.push([own, other]);

        latest.extend(event.task.map(|task| (Source::Task(task), at)));
        if let (Some(Message::Given(digest)), Some(&link)) = (event.message, event.links.first()) {
            latest.insert(Source::Message(link, digest), at);
        }
        if event.effect.is_change() {
            latest.extend(event.links.iter().map(|&link| (Source::Link(link), at)));
        }
    }
    (causes, latest)
}
