//! Reads entries from a pipe or a file, without a prompt.

use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::AsFd;
use std::time::Duration;

use kl_vm::tooling::{EntryText, MAX_SOURCE_BYTES, sys};

use super::evaluator::Evaluator;

/// How long an entry that is whole waits for a line that may go on with it, such as an `else`. The program that writes
/// the entries may itself be waiting for the answer.
const PATIENCE: Duration = Duration::from_millis(100);

/// This is more than the standard library's own buffer holds, so that one is never filled, and cannot hide a line.
const BUFFER_BYTES: usize = 1 << 16;

struct Lines {
    input: BufReader<io::StdinLock<'static>>,
    /// A line that has been read, and belongs to the next entry.
    held: Option<Line>,
    is_first: bool,
}

struct Line {
    text: String,
    is_utf8: bool,
}

/// Runs the session to the end of the input.
pub(super) fn run(mut evaluator: Evaluator) {
    let mut lines =
        Lines { input: BufReader::with_capacity(BUFFER_BYTES, io::stdin().lock()), held: None, is_first: true };
    loop {
        match lines.entry() {
            Ok(Some((entry, true))) => evaluator.evaluate(entry.as_str()),
            Ok(Some((_, false))) => evaluator.refuse("is not valid UTF-8"),
            Ok(None) => break,
            Err(error) => break evaluator.refuse(&format!("cannot be read: {error}")),
        }
    }
    evaluator.finish();
}

impl Lines {
    /// Returns the next entry, and whether it is valid UTF-8. The last may be cut short, which the compiler reports.
    fn entry(&mut self) -> io::Result<Option<(EntryText, bool)>> {
        let (mut entry, mut is_utf8) = (EntryText::default(), true);
        while let Some(line) = self.line()? {
            entry.push_line(&line.text);
            is_utf8 &= line.is_utf8;
            if entry.as_str().len() > MAX_SOURCE_BYTES {
                return Err(io::Error::other(format!("it is larger than the limit of {} MiB", MAX_SOURCE_BYTES >> 20)));
            } else if entry.is_blank() {
                (entry, is_utf8) = (EntryText::default(), true);
            } else if !entry.is_unfinished() && !self.goes_on(&mut entry)? {
                break;
            }
        }
        Ok((!entry.is_blank()).then_some((entry, is_utf8)))
    }

    /// Looks at the next line that holds code, and returns whether it belongs to an entry that is whole without it.
    fn goes_on(&mut self, entry: &mut EntryText) -> io::Result<bool> {
        while entry.may_go_on() && self.has_line_soon() {
            let Some(line) = self.line()? else { break };
            let code = line.text.trim_start();
            if !code.is_empty() && !code.starts_with("//") {
                return Ok(EntryText::is_continuation(&self.held.insert(line).text));
            }
            entry.push_line(&line.text);
        }
        Ok(false)
    }

    fn has_line_soon(&self) -> bool {
        !self.input.buffer().is_empty() || sys::is_readable_within(self.input.get_ref().as_fd(), PATIENCE)
    }

    fn line(&mut self) -> io::Result<Option<Line>> {
        if let Some(line) = self.held.take() {
            return Ok(Some(line));
        }
        let mut bytes = Vec::new();
        if self.input.by_ref().take(MAX_SOURCE_BYTES as u64 + 1).read_until(b'\n', &mut bytes)? == 0 {
            return Ok(None);
        }
        let text = String::from_utf8_lossy(&bytes);
        let line = text.strip_suffix('\n').unwrap_or(&text);
        let line = line.strip_suffix('\r').unwrap_or(line);
        let line = line.strip_prefix('\u{feff}').filter(|_| self.is_first).unwrap_or(line);
        self.is_first = false;
        Ok(Some(Line { text: line.into(), is_utf8: str::from_utf8(&bytes).is_ok() }))
    }
}
