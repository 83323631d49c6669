//! The tasks of a checkpoint, as `vm durable status` shows them.

use super::Shared;
use super::stuck::Groups;
use super::task_dump::{activity_in_call, frames_in_library};
use super::wait_words::WaitWords;
use crate::durable::load::LoadedTask;
use crate::fiber::State;
use crate::report::TraceFrame;
use crate::task::Role;
use crate::task::record::Wait;
use crate::value::format;

/// A value is cut short after this many characters.
const MAX_VALUE_CHARS: usize = 200;

pub struct TaskStatus {
    pub id: i64,
    /// Where it came from, such as "spawned at shop.kl:8:5".
    pub origin: String,
    pub is_background: bool,
    pub is_cancelled: bool,
    /// The words that follow "task 2".
    pub activity: String,
    /// Each thing that could end its wait.
    pub awaited: Vec<String>,
    /// When its timer fires, in milliseconds since 1970.
    pub wakes_at_ms: Option<i64>,
    /// The frames outside the library's innermost call, innermost first, each with the names and values of its variables.
    pub frames: Vec<(TraceFrame, Vec<(String, String)>)>,
}

pub(crate) fn status_of(shared: &Shared, tasks: &[LoadedTask]) -> Vec<TaskStatus> {
    let all = shared.unfinished_tasks();
    let waits = WaitWords::new(&shared.reporter, &all, Groups::of(&all), None);
    let status = |LoadedTask { task, outside, .. }: &LoadedTask| {
        let mut awaited = waits.awaited(task);
        awaited.extend(outside.clone().flatten());
        let record = task.lock();
        let deadline = match &record.wait {
            &Wait::Sleep { deadline } => Some(deadline),
            Wait::Select(select) => select.deadline(),
            _ => None,
        };
        let unix_ms =
            |deadline: u64| shared.clock.unix_ms() + (deadline as i64 - shared.clock.now() as i64) / 1_000_000;
        let frame =
            |state: &State| Some((shared.program.frames(state.layout().site).into_iter().next()?, variables(state)));
        TaskStatus {
            id: task.id(),
            origin: shared.reporter.origin(record.label(task.id())),
            is_background: record.role != Role::Foreground,
            is_cancelled: record.lifecycle.is_cancelled(),
            activity: if outside.is_some() {
                "waits for input or output".into()
            } else {
                activity_in_call(shared, &record)
            },
            awaited,
            wakes_at_ms: deadline.filter(|_| record.lifecycle.reason().is_none()).map(unix_ms),
            frames: record.frames().skip(frames_in_library(shared, &record)).filter_map(frame).collect(),
        }
    };
    tasks.iter().map(status).collect()
}

fn variables(state: &State) -> Vec<(String, String)> {
    let named = state.variables().filter_map(|(variable, value)| Some((variable.name.clone()?, value)));
    named.map(|(name, value)| (name, format::abridged(value, MAX_VALUE_CHARS))).collect()
}
