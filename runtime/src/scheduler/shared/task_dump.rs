//! The list of unfinished tasks, as a deadlock, a warning of a cycle and `SIGQUIT` show it.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::{HashMap, quality::FixedState};

use super::Shared;
use super::stuck::{Groups, Stuck};
use super::wait_words::WaitWords;
use crate::failure::Site;
use crate::fiber::State;
use crate::report::{Reporter, Trace, Verdict, grouped};
use crate::task::lifecycle::Phase;
use crate::task::record::{Record, Wait};
use crate::task::{Mailbox, Role, Task};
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
struct LikeTasks {
    first: Vec<Handle<Task>>,
    count: usize,
}

/// Writes all the unfinished tasks to standard error, and marks those that are stuck. `headline` is given the number of
/// tasks, with its noun.
pub(crate) fn report_all(shared: &Shared, headline: impl FnOnce(&str) -> String) {
    let stuck = shared.watchdog.find_stuck(shared);
    let tasks = shared.unfinished_tasks();
    report(shared, headline(&count_of_tasks(tasks.len())), &tasks, Some(&stuck), |id| stuck.contains(id));
}

pub(super) fn report_deadlock(shared: &Shared, reason: &str, tasks: &[Handle<Task>], stuck: Option<&Stuck>) {
    shared.reporter.report_unhandled();
    if shared.mode.is_simulated {
        let foreground = tasks.iter().filter(|task| task.lock().role != Role::Background).map(|task| task.id());
        let likeness = FixedState::default().hash_one(likeness_of_all(tasks));
        shared.reporter.blame(Verdict { likeness, tasks: foreground.collect(), is_deadlock: true, message: None });
    }
    report(shared, format!("error: deadlock: {reason} ({} stuck)", count_of_tasks(tasks.len())), tasks, stuck, |_| {
        false
    });
}

pub(super) fn warn_of_cycle(shared: &Shared, members: &[Handle<Task>]) {
    let cycle = match members.len() {
        1 => "a task waits for itself".into(),
        count => format!("{} wait for each other in a cycle", count_of_tasks(count)),
    };
    report(shared, format!("warning: deadlock: {cycle}; the program goes on"), members, None, |_| false);
}

/// The tasks are in order of id.
fn report(
    shared: &Shared,
    headline: String,
    tasks: &[Handle<Task>],
    stuck: Option<&Stuck>,
    is_marked: impl Fn(i64) -> bool,
) {
    let waits = WaitWords::new(&shared.reporter, tasks, Groups::of(&shared.unfinished_tasks()), stuck);
    let describe =
        |text: &mut String, task: &Task| describe(text, shared, task, &waits.lines(task), is_marked(task.id()));
    let mut left = tasks.len();
    let mut text = headline + "\n";
    let mut kinds = kinds(tasks, &is_marked);
    // The list may be cut, so those that are stuck come first.
    kinds.sort_by_key(|kind| !is_marked(kind.first[0].id()));
    for kind in kinds {
        if text.lines().count() > MAX_LINES {
            _ = writeln!(text, "\n... and {} elsewhere", count_of_tasks(left));
            break;
        }
        left -= kind.count;
        if kind.count <= MAX_SHOWN_ALIKE {
            for task in &kind.first {
                describe(&mut text, task);
            }
        } else {
            describe(&mut text, &kind.first[0]);
            let ids: Vec<_> = kind.first[1..].iter().map(|task| task.id().to_string()).collect();
            _ = writeln!(text, "  and {} more tasks like it: {}, ...", grouped(kind.count - 1), ids.join(", "));
        }
    }
    // A list of tasks in a run that goes on tells of no change, so it need not wait for a checkpoint.
    let (output, text) = (&shared.reporter.output, text + &waits.cycles());
    if shared.exit_state().is_some() { output.report(text) } else { output.report_at_once(text) }
}

fn count_of_tasks(count: usize) -> String {
    format!("{} task{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// Groups like tasks, in order of the first task of each group.
fn kinds(tasks: &[Handle<Task>], is_marked: impl Fn(i64) -> bool) -> Vec<LikeTasks> {
    let mut kinds = Vec::<LikeTasks>::new();
    let mut positions = HashMap::default();
    for task in tasks {
        let position = *positions.entry((likeness(&task.lock()), is_marked(task.id()))).or_insert(kinds.len());
        if position == kinds.len() {
            kinds.push(LikeTasks::default());
        }
        let kind = &mut kinds[position];
        kind.count += 1;
        if kind.first.len() < MAX_SHOWN_ALIKE {
            kind.first.push(task.clone());
        }
    }
    kinds
}

/// Returns a hash that is equal for like tasks. The depth of a recursion makes no difference to it.
fn likeness(record: &Record) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    (record.spawned_at.0, activity(record)).hash(&mut hasher);
    let mut previous = None;
    for site in record.frames().map(|state| state.layout().site) {
        if previous.replace(site) != Some(site) {
            site.0.hash(&mut hasher);
        }
    }
    hasher.finish()
}

/// Returns a key that is equal for sets of like tasks.
pub(super) fn likeness_of_all(tasks: &[Handle<Task>]) -> BTreeSet<u64> {
    tasks.iter().map(|task| likeness(&task.lock())).collect()
}

fn activity(record: &Record) -> &'static str {
    match (record.lifecycle.phase(), &record.wait) {
        (Phase::Running, _) => "is running",
        (Phase::Ending | Phase::Ended, _) | (_, Wait::Ended { .. }) => "has just ended",
        (Phase::Queued, _) if record.frames().any(|state| state.layout().pc == 0) => "has yet to start",
        (Phase::Queued, _) => Wait::Turn.describe(),
        (Phase::Blocked { .. }, wait) => wait.describe(),
    }
}

/// The script called the outermost of the library frames that it is in. Those inside are the library's business.
pub(super) fn frames_in_library(shared: &Shared, record: &Record) -> usize {
    let in_library =
        |state: &&State| (shared.reporter.locate)(state.layout().site).iter().all(|frame| frame.in_library);
    record.frames().take_while(in_library).count()
}

/// Returns the words that follow "task 2", with the function of the library that the task waits in.
pub(super) fn activity_in_call(shared: &Shared, record: &Record) -> String {
    let frames = record.frames().flat_map(|state| (shared.reporter.locate)(state.layout().site));
    match (record.lifecycle.phase(), frames.take_while(|frame| frame.in_library).last(), &record.wait) {
        (Phase::Blocked { .. }, Some(frame), _) => format!("waits in `{}`", frame.function),
        (Phase::Blocked { .. }, None, Wait::Join(_, other)) => format!("{} task {}", activity(record), other.id()),
        (Phase::Blocked { .. }, None, Wait::Future(_)) => {
            match record.frames().next().and_then(|it| shared.program.awaited_native(it)) {
                Some(native) => format!("{} in `{native}`", activity(record)),
                None => activity(record).into(),
            }
        }
        _ => activity(record).into(),
    }
}

/// The lock keeps the task from resuming while its frames are read.
fn describe(text: &mut String, shared: &Shared, task: &Task, awaited: &str, is_stuck: bool) {
    let reporter = &*shared.reporter;
    let record = task.lock();
    let states: Vec<&State> = record.frames().collect();
    let sites: Vec<Site> = states.iter().map(|state| state.layout().site).collect();

    let (hidden, activity) = (frames_in_library(shared, &record), activity_in_call(shared, &record));
    let origin = reporter.origin(record.label(task.id()));
    let background = if record.role == Role::Foreground { "" } else { ", in the background" };
    let stuck = if is_stuck { ", stuck" } else { "" };
    let cancelled = if record.lifecycle.is_cancelled() { ", cancelled" } else { "" };
    _ = writeln!(text, "\ntask {} ({origin}{background}{cancelled}{stuck}) {activity}", task.id());
    text.push_str(awaited);
    let trace = Trace { sites: &sites[hidden..], locate: &reporter.locate, source_lines: SOURCE_LINES };
    trace.write(text, |position| variables(states[hidden + position], reporter));
}

fn variables(state: &State, reporter: &Reporter) -> Vec<String> {
    let mut named = state.variables().filter_map(|(variable, value)| Some((variable.name.as_ref()?, value)));
    let shown = named.by_ref().take(MAX_VARIABLES);
    let line = |(name, value)| {
        let identity = Mailbox::identity_of(value, reporter).map(|identity| format!(" ({identity})"));
        format!("{name} = {}{}", format::abridged(value, MAX_VALUE_CHARS), identity.unwrap_or_default())
    };
    let mut lines: Vec<_> = shown.map(line).collect();
    if let more @ 1.. = named.count() {
        lines.push(format!("... and {} more", grouped(more)));
    }
    lines
}
