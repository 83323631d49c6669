//! The summary of a profile: the ten functions and the ten lines that have taken the most time themselves.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use kl_vm::tooling::{Breakdown, Profile, ProfileFrame};

const ROWS: usize = 10;

/// The most characters that are shown of a line of source.
const SOURCE_CHARS: usize = 50;

struct Row<'a> {
    frame: &'a ProfileFrame,
    /// The time that is put down to the frame itself, and that in which it was anywhere in the stack.
    own: Duration,
    total: Duration,
}

pub(super) fn of(profile: &Profile, path: &Path) -> String {
    let path = path.display();
    if profile.samples == 0 {
        return format!("profile: the run used too little processor time for a sample, so {path} has none");
    }
    let whole: Duration = profile.by_function.stacks.iter().map(|(_, time)| time).sum();
    let samples = if profile.samples == 1 { "1 sample".into() } else { format!("{} samples", profile.samples) };
    let functions = table("function", &top_rows(&profile.by_function, |_| true), whole, |_| String::new());
    let lines = table("line", &top_rows(&profile.by_line, is_outside_library), whole, source);
    let seconds = whole.as_secs_f64();
    format!("profile: {seconds:.3} s of processor time and {samples}, written to {path}\n\n{functions}\n\n{lines}")
}

/// A reader can change only the script, so the library's time goes to the line that has called it.
fn is_outside_library(frame: &ProfileFrame) -> bool {
    !frame.line.as_ref().is_some_and(|line| line.in_library)
}

/// A stack's time is the own time of its innermost frame that `is_preferred`, or else of its innermost frame.
fn top_rows(breakdown: &Breakdown, is_preferred: fn(&ProfileFrame) -> bool) -> Vec<Row<'_>> {
    let row = |frame| Row { frame, own: Duration::ZERO, total: Duration::ZERO };
    let mut rows = Vec::from_iter(breakdown.frames.iter().map(row));
    for (stack, time) in &breakdown.stacks {
        let preferred = stack.iter().rfind(|&&frame| is_preferred(&breakdown.frames[frame as usize]));
        rows[*preferred.or(stack.last()).expect("no stack is empty") as usize].own += *time;
        // A recursive function counts once.
        for &frame in BTreeSet::from_iter(stack) {
            rows[frame as usize].total += *time;
        }
    }
    rows.sort_by_key(|row| (Reverse(row.own), Reverse(row.total), row.frame));
    rows.truncate(ROWS);
    rows
}

fn table(heading: &str, rows: &[Row<'_>], whole: Duration, remark: fn(&ProfileFrame) -> String) -> String {
    let name_width = rows.iter().map(|row| row.frame.name.chars().count()).max().unwrap_or(0);
    let place_width = rows.iter().map(|row| place(row.frame).chars().count()).max().unwrap_or(0);
    let mut table = format!("  self   total  by {heading}");
    for &Row { frame, own, total } in rows {
        let [own, total] = [own, total].map(|time| 100.0 * time.div_duration_f64(whole));
        let (name, place, remark) = (&frame.name, place(frame), remark(frame));
        table += format!("\n{own:5.1}%  {total:5.1}%  {name:name_width$}  {place:place_width$}  {remark}").trim_end();
    }
    table
}

fn place(frame: &ProfileFrame) -> String {
    frame.line.as_ref().map(|line| format!("{}:{}", line.path, line.number)).unwrap_or_default()
}

fn source(frame: &ProfileFrame) -> String {
    let text = frame.line.as_ref().map_or("", |line| &line.text);
    match text.char_indices().nth(SOURCE_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
