//! The list of unfinished tasks, as a deadlock and `SIGQUIT` show it.

use std::fmt::Write;
use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::{HashMap, quality::FixedState};

use super::Shared;
use crate::failure::Site;
use crate::fiber::State;
use crate::report::{Reporter, Trace, grouped};
use crate::task::Task;
use crate::task::lifecycle::Phase;
use crate::task::record::{Record, Wait};
use crate::value::{Handle, format};

// Each of these trades detail against fitting on a screen.
/// Up to this many like tasks are shown one by one. Of more, the first stands for all.
const MAX_SHOWN_ALIKE: usize = 5;
/// No further kind of task is begun after this many lines.
const MAX_LINES: usize = 60;
const MAX_VARIABLES: usize = 12;
const MAX_VALUE_CHARS: usize = 72;
const SOURCE_LINES: usize = 4;

/// Tasks that were spawned at one place, and wait in the same way under the same calls.
#[derive(Default)]
struct Kind {
    first: Vec<Handle<Task>>,
    count: usize,
}

/// Writes the list to standard error. `headline` is given the number of tasks, with its noun.
pub(crate) fn report(shared: &Shared, headline: impl FnOnce(&str) -> String) {
    let tasks = shared.unfinished_tasks();
    let mut left = tasks.len();
    let mut text = headline(&count_of_tasks(left)) + "\n";
    for kind in kinds(tasks) {
        if text.lines().count() > MAX_LINES {
            _ = writeln!(text, "\n... and {} elsewhere", count_of_tasks(left));
            break;
        }
        left -= kind.count;
        if kind.count <= MAX_SHOWN_ALIKE {
            for task in &kind.first {
                describe(&mut text, &shared.reporter, task);
            }
        } else {
            describe(&mut text, &shared.reporter, &kind.first[0]);
            let ids: Vec<_> = kind.first[1..].iter().map(|task| task.id().to_string()).collect();
            _ = writeln!(text, "  and {} more tasks like it: {}, ...", grouped(kind.count - 1), ids.join(", "));
        }
    }
    shared.reporter.output.report(text);
}

fn count_of_tasks(count: usize) -> String {
    format!("{} task{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// Groups like tasks, in order of the first task of each group.
fn kinds(tasks: Vec<Handle<Task>>) -> Vec<Kind> {
    let mut kinds = Vec::<Kind>::new();
    let mut positions = HashMap::default();
    for task in tasks {
        let position = *positions.entry(likeness(&task.lock())).or_insert(kinds.len());
        if position == kinds.len() {
            kinds.push(Kind::default());
        }
        let kind = &mut kinds[position];
        kind.count += 1;
        if kind.first.len() < MAX_SHOWN_ALIKE {
            kind.first.push(task);
        }
    }
    kinds
}

/// Returns a hash that is equal for like tasks. The depth of a recursion makes no difference to it.
fn likeness(record: &Record) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    (record.spawned_at.0, activity(record)).hash(&mut hasher);
    let mut previous = None;
    for site in frames(record).map(|state| state.layout().site) {
        if previous.replace(site) != Some(site) {
            site.0.hash(&mut hasher);
        }
    }
    hasher.finish()
}

fn frames(record: &Record) -> impl Iterator<Item = &State> {
    record.state.iter().flat_map(State::frames)
}

fn activity(record: &Record) -> &'static str {
    match (record.lifecycle.phase(), &record.wait) {
        (Phase::Running, _) => "is running",
        (Phase::Ending | Phase::Ended, _) | (_, Wait::Ended { .. }) => "has just ended",
        (Phase::Queued, _) if frames(record).any(|state| state.layout().pc == 0) => "has yet to start",
        (Phase::Queued, _) => Wait::Turn.describe(),
        (Phase::Blocked { .. }, wait) => wait.describe(),
    }
}

/// The lock keeps the task from resuming while its frames are read.
fn describe(text: &mut String, reporter: &Reporter, task: &Task) {
    let record = task.lock();
    let states: Vec<&State> = frames(&record).collect();
    let sites: Vec<Site> = states.iter().map(|state| state.layout().site).collect();

    // The script called the outermost of the library frames that it is in. Those inside are the library's business.
    let in_library = |site: &&Site| (reporter.locate)(**site).iter().all(|frame| frame.in_library);
    let hidden = sites.iter().take_while(in_library).count();
    let called = sites.iter().flat_map(|&site| (reporter.locate)(site)).take_while(|frame| frame.in_library).last();
    let activity = match (record.lifecycle.phase(), called, &record.wait) {
        (Phase::Blocked { .. }, Some(frame), _) => format!("waits in `{}`", frame.function),
        (Phase::Blocked { .. }, None, Wait::Join(_, other)) => format!("{} task {}", activity(&record), other.id()),
        _ => activity(&record).into(),
    };

    let origin = reporter.origin(record.label(task.id()));
    let background = if record.is_background { ", in the background" } else { "" };
    let cancelled = if record.lifecycle.is_cancelled() { ", cancelled" } else { "" };
    _ = writeln!(text, "\ntask {} ({origin}{background}{cancelled}) {activity}", task.id());
    let trace = Trace { sites: &sites[hidden..], locate: &reporter.locate, source_lines: SOURCE_LINES };
    trace.write(text, |position| variables(states[hidden + position]));
}

fn variables(state: &State) -> Vec<String> {
    let mut named = state.variables().filter_map(|(variable, value)| Some((variable.name.as_ref()?, value)));
    let shown = named.by_ref().take(MAX_VARIABLES);
    let mut lines: Vec<_> =
        shown.map(|(name, value)| format!("{name} = {}", format::abridged(value, MAX_VALUE_CHARS))).collect();
    if let more @ 1.. = named.count() {
        lines.push(format!("... and {} more", grouped(more)));
    }
    lines
}
