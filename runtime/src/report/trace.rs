//! A chain of frames as text, innermost first, with recursion folded.

use std::fmt::Write;

use crate::failure::Site;

/// Longer cycles of mutual recursion are not folded: finding them takes this many passes over the frames.
const MAX_CYCLE: usize = 8;

/// Fewer turns of a cycle read better written out.
const MIN_REPEATS: usize = 4;

/// What is left after folding is cut to this many sites at either end: detail against fitting a screen.
const KEPT_AT_EACH_END: usize = 15;

/// A longer source line is cut.
const MAX_LINE_CHARS: usize = 160;

pub struct TraceFrame {
    pub function: String,
    /// The place, as `file:line:column`.
    pub place: String,
    pub source_line: String,
    pub in_library: bool,
}

impl TraceFrame {
    pub(super) fn short_line(&self) -> String {
        cut(self.source_line.trim())
    }
}

fn cut(line: &str) -> String {
    line.char_indices().nth(MAX_LINE_CHARS).map_or(line.to_owned(), |(end, _)| format!("{}...", &line[..end]))
}

/// Shortens a text, and puts a space for each of its line breaks and other control characters.
pub(crate) fn one_line(text: &str) -> String {
    cut(text).replace(char::is_control, " ")
}

/// Writes nanoseconds as milliseconds, such as "12.5 ms".
pub(crate) fn in_ms(ns: u64) -> String {
    format!("{} ms", (ns / 1000) as f64 / 1000.0)
}

/// A function that returns the frames at a site, innermost first.
pub(crate) type Locate<'a> = dyn Fn(Site) -> Vec<TraceFrame> + Send + Sync + 'a;

pub(crate) struct Trace<'a> {
    pub(crate) sites: &'a [Site],
    pub(crate) locate: &'a Locate<'a>,
    /// How many of the user's frames show their source line.
    pub(crate) source_lines: usize,
}

enum Row {
    Site(usize),
    Repeats { cycle: usize, times: usize },
    Omitted(usize),
}

impl Trace<'_> {
    pub(crate) fn of_failure(sites: &[Site], locate: &Locate) -> String {
        let mut text = String::new();
        Trace { sites, locate, source_lines: 1 }.write(&mut text, |_| Vec::new());
        text
    }

    /// `variables` returns the lines to show under the user's frame at that position in `sites`.
    pub(crate) fn write(mut self, text: &mut String, variables: impl Fn(usize) -> Vec<String>) {
        for row in rows(self.sites) {
            _ = match row {
                Row::Site(position) => {
                    self.write_site(text, position, &variables);
                    continue;
                }
                Row::Repeats { cycle: 1, times } => writeln!(text, "  ... the same call {} more times", grouped(times)),
                Row::Repeats { cycle, times } => {
                    writeln!(text, "  ... the same {cycle} calls {} more times", grouped(times))
                }
                Row::Omitted(calls) => writeln!(text, "  ... {} more calls", grouped(calls)),
            };
        }
    }

    fn write_site(&mut self, text: &mut String, position: usize, variables: impl Fn(usize) -> Vec<String>) {
        let frames = (self.locate)(self.sites[position]);
        for frame in &frames {
            if frame.in_library {
                _ = writeln!(text, "  in {}", frame.function);
                continue;
            }
            _ = writeln!(text, "  in {} at {}", frame.function, frame.place);
            if self.source_lines > 0 {
                self.source_lines -= 1;
                _ = writeln!(text, "    | {}", frame.short_line());
            }
        }
        if frames.iter().any(|frame| !frame.in_library) {
            for line in variables(position) {
                _ = writeln!(text, "      {line}");
            }
        }
    }
}

fn rows(sites: &[Site]) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut position = 0;
    while position < sites.len() {
        let rest = &sites[position..];
        let turns = |cycle| rest.chunks_exact(cycle).take_while(|turn| *turn == &rest[..cycle]).count();
        let folded = (1..=MAX_CYCLE).map(|cycle| (cycle, turns(cycle))).find(|&(_, turns)| turns >= MIN_REPEATS);
        let (cycle, turns) = folded.unwrap_or((1, 1));
        rows.extend((position..position + cycle).map(Row::Site));
        rows.extend(folded.map(|_| Row::Repeats { cycle, times: turns - 1 }));
        position += cycle * turns;
    }
    if rows.len() > 2 * KEPT_AT_EACH_END + 1 {
        let middle = KEPT_AT_EACH_END..rows.len() - KEPT_AT_EACH_END;
        let calls = |row| if let Row::Repeats { cycle, times } = row { cycle * times } else { 1 };
        let omitted = rows.drain(middle).map(calls).sum();
        rows.insert(KEPT_AT_EACH_END, Row::Omitted(omitted));
    }
    rows
}

/// Writes "task 2", or "tasks 2, 3 and 5". Of many numbers, the first few stand for all.
pub(crate) fn listed(noun: &str, numbers: &[i64]) -> String {
    const MAX_LISTED: usize = 6;
    let joined = |numbers: &[i64]| Vec::from_iter(numbers.iter().map(i64::to_string)).join(", ");
    match numbers {
        [] => format!("no {noun}"),
        [only] => format!("{noun} {only}"),
        [others @ .., last] if numbers.len() <= MAX_LISTED => format!("{noun}s {} and {last}", joined(others)),
        _ => format!(
            "{noun}s {} and {} more",
            joined(&numbers[..MAX_LISTED - 1]),
            grouped(numbers.len() + 1 - MAX_LISTED)
        ),
    }
}

/// Writes a number with commas between its thousands.
pub(crate) fn grouped(number: usize) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
