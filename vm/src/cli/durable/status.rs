//! `vm durable status`: the last checkpoint of a program, as text or as JSON.

use std::fmt::Write as _;
use std::path::Path;

use kl_vm::tooling::{Outcome, Snapshot, Source, TaskStatus};
use serde_json::{Map, Value, json};

use super::{compile_to_look, has_finished, not_resumed, open};
use crate::arguments::Running;
use crate::report::print;

/// The text shows this many frames at each end of a deep recursion.
const SHOWN_FRAMES: usize = 20;

pub(super) fn show(path: &Path, as_json: bool, running: &Running) -> Result<u8, u8> {
    let (_, snapshot, is_running) = open(path, true)?;
    let source = Source::Stored(&snapshot.launch);
    let tasks = if has_finished(&snapshot) {
        Vec::new()
    } else {
        compile_to_look(source, running)?
            .look_at(&snapshot, usize::MAX)
            .map_err(|error| not_resumed(path, source, error))?
    };
    let state = match &snapshot.outcome {
        Some(Outcome::Finished { was_cancelled }) => ("finished", was_cancelled.then_some("it was cancelled")),
        _ if is_running => ("running", None),
        Some(Outcome::Failed { cause }) => ("failed", Some(cause.as_str())),
        None => ("stopped", None),
    };
    Ok(print(&if as_json {
        format!("{:#}\n", to_json(&snapshot, state, &tasks))
    } else {
        to_text(&snapshot, state, &tasks)
    }))
}

fn time(unix_ms: i64) -> String {
    jiff::Timestamp::from_millisecond(unix_ms).map_or_else(|_| "the far future".into(), |time| format!("{time:.0}"))
}

fn to_json(snapshot: &Snapshot, (state, cause): (&str, Option<&str>), tasks: &[TaskStatus]) -> Value {
    let task = |task: &TaskStatus| {
        let frames = task.frames.iter().map(|(frame, variables)| {
            let variables = Map::from_iter(variables.iter().map(|(name, value)| (name.clone(), value.as_str().into())));
            let line = frame.place.rsplit(':').nth(1).and_then(|line| line.parse::<u32>().ok());
            json!({"function": frame.function, "place": frame.place, "line": line, "variables": variables})
        });
        json!({
            "id": task.id, "origin": task.origin, "background": task.is_background, "cancelled": task.is_cancelled,
            "activity": task.activity, "waits_for": task.awaited, "wakes_at_ms": task.wakes_at_ms,
            "frames": Vec::from_iter(frames),
        })
    };
    json!({
        "state": state, "cause": cause,
        "script": String::from_utf8_lossy(&snapshot.launch.root), "arguments": snapshot.launch.arguments,
        "checkpoint": snapshot.number(), "checkpoint_at_ms": snapshot.unix_ms(),
        "inboxes": Vec::from_iter(snapshot.inboxes().into_iter().map(|(name, _)| name)),
        "queued_messages": snapshot.queued_messages,
        "tasks": Vec::from_iter(tasks.iter().map(task)),
    })
}

fn to_text(snapshot: &Snapshot, (state, cause): (&str, Option<&str>), tasks: &[TaskStatus]) -> String {
    let mut text = format!("state: {state}{}\n", cause.map(|cause| format!(" ({cause})")).unwrap_or_default());
    let arguments: String = snapshot.launch.arguments.iter().map(|argument| format!(" {argument:?}")).collect();
    _ = writeln!(text, "script: {}{arguments}", String::from_utf8_lossy(&snapshot.launch.root));
    _ = writeln!(text, "checkpoint: {}, taken at {}", snapshot.number(), time(snapshot.unix_ms()));
    for (name, _) in snapshot.inboxes() {
        _ = writeln!(text, "inbox: {name:?}");
    }
    if snapshot.queued_messages > 0 {
        _ = writeln!(text, "queued messages: {}", snapshot.queued_messages);
    }
    for task in tasks {
        describe(&mut text, task);
    }
    text
}

fn describe(text: &mut String, task: &TaskStatus) {
    let background = if task.is_background { ", in the background" } else { "" };
    let cancelled = if task.is_cancelled { ", cancelled" } else { "" };
    _ = writeln!(text, "\ntask {} ({}{background}{cancelled}) {}", task.id, task.origin, task.activity);
    let awaited = task.awaited.iter().map(|awaited| format!("for {awaited}"));
    for (position, line) in awaited.chain(task.wakes_at_ms.map(|at| format!("until {}", time(at)))).enumerate() {
        _ = writeln!(text, "  {}{line}", if position == 0 { "" } else { "or " });
    }
    let left_out = SHOWN_FRAMES..task.frames.len().saturating_sub(SHOWN_FRAMES);
    for (depth, (frame, variables)) in task.frames.iter().enumerate() {
        if depth == left_out.start && !left_out.is_empty() {
            _ = writeln!(text, "  ... {} more", left_out.len());
        } else if frame.in_library && !left_out.contains(&depth) {
            _ = writeln!(text, "  in {}", frame.function);
        } else if !left_out.contains(&depth) {
            _ = writeln!(text, "  at {} ({})\n    | {}", frame.function, frame.place, frame.source_line.trim());
            for (name, value) in variables {
                _ = writeln!(text, "    {name} = {value}");
            }
        }
    }
}
