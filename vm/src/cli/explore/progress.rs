//! A line on a terminal that shows how far a search has come, and is taken away at the end.

use std::fmt;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

/// Showing progress more often would look smoother, and flicker in a search that ends at once.
const PERIOD: Duration = Duration::from_millis(200);

/// These escape codes save the cursor's place, clear the line from there, and go back there. So the name of a test, which
/// stands before the cursor, stays.
const SAVE: &str = "\x1b7";
const CLEAR: &str = "\x1b[K";
const RESTORE: &str = "\x1b8";

pub(super) struct ProgressLine {
    /// There is no next time unless standard error is a terminal.
    due: Option<Instant>,
    is_shown: bool,
}

impl ProgressLine {
    pub(super) fn start() -> ProgressLine {
        ProgressLine { due: io::stderr().is_terminal().then(|| Instant::now() + PERIOD), is_shown: false }
    }

    pub(super) fn show(&mut self, words: fmt::Arguments<'_>) {
        if self.due.is_some_and(|due| due <= Instant::now()) {
            _ = io::stderr().write_all(format!("{SAVE}{words}{CLEAR}{RESTORE}").as_bytes());
            self.due = Some(Instant::now() + PERIOD);
            self.is_shown = true;
        }
    }

    pub(super) fn clear(&mut self) {
        if std::mem::take(&mut self.is_shown) {
            _ = io::stderr().write_all(CLEAR.as_bytes());
        }
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        self.clear();
    }
}
