//! The end of the process when an allocation fails.
//!
//! Nothing unwinds, since the failure may come in the middle of any change to a value. The thread that meets it may
//! hold any lock, and may fail to allocate again while it reports.

use std::cell::Cell;
use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

thread_local! {
    static ATTEMPTS: Cell<u32> = const { Cell::new(0) };
}

/// How much the report of a lack of memory says.
#[derive(Clone, Copy)]
pub(crate) enum Detail {
    WithTask,
    Bare,
}

/// Ends the latest run and tells the user. It gives `false` if there is no run.
type Report = fn(Detail) -> bool;

static REPORT: OnceLock<Report> = OnceLock::new();

pub(crate) fn on_exhaustion(report: Report) {
    REPORT.get_or_init(|| report);
}

/// Says that memory has run out, and ends the process with status 1.
#[cold]
pub fn exhausted() -> ! {
    static IS_TAKEN: AtomicBool = AtomicBool::new(false);
    let attempt = ATTEMPTS.replace(ATTEMPTS.get() + 1);
    while attempt == 0 && IS_TAKEN.swap(true, Relaxed) {
        // Another thread is ending the process.
        thread::sleep(Duration::from_secs(1));
    }
    let is_reported = match (attempt, REPORT.get()) {
        (0, Some(report)) => report(Detail::WithTask),
        // Naming the task allocates, so the second attempt does without.
        (1, Some(report)) => report(Detail::Bare),
        _ => false,
    };
    if !is_reported {
        _ = io::stderr().write_all(b"error: out of memory\n");
    }
    // SAFETY: `_exit` takes no pointer, and runs none of the process's code.
    unsafe { libc::_exit(1) }
}
