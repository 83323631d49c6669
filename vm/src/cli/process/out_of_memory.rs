//! The end of the process when an allocation fails.
//!
//! The thread that meets the failure may hold any lock, and may fail to allocate again while it reports.

use std::cell::Cell;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use kl_vm::tooling::{RunHandle, sys};

use super::latest::{LOCK_TIMEOUT, Reveal, begin_dying, latest_run};

static IS_REPORTING: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// How many allocations have failed on this thread before the present one.
    static FAILURES: Cell<u32> = const { Cell::new(0) };
}

/// Says that memory has run out, and ends the process with status 1.
#[cold]
pub(super) fn report_and_exit() -> ! {
    let earlier_failures = FAILURES.replace(FAILURES.get() + 1);
    while earlier_failures == 0 && IS_REPORTING.swap(true, Relaxed) {
        // Another thread is ending the process.
        thread::sleep(Duration::from_secs(1));
    }
    let _dying = begin_dying(Duration::ZERO);
    let mut message = None;
    // Naming the task allocates, so the second attempt does without that, and the third without the run.
    if earlier_failures < 2
        && let Some((run, reveal)) = latest_run()
    {
        if earlier_failures == 0 {
            message = run.describe_allocating_task().map(|task| format!("error: out of memory in {task}\n"));
        }
        abandon(&run, reveal);
        // Dropping the last handle would free the tasks, which other threads may have left half changed.
        std::mem::forget(run);
    }
    _ = io::stderr().write_all(message.as_deref().unwrap_or("error: out of memory\n").as_bytes());
    super::terminal::restore_modes();
    sys::exit_immediately(1)
}

/// Kills the run's children and writes its output. Only closing the timeline and revealing the output allocate.
fn abandon(run: &RunHandle, reveal: Option<Reveal>) {
    let is_sealed = run.try_refuse_output(LOCK_TIMEOUT);
    run.kill_children();
    // Streams that keep the output back allocate under their lock. The process's own wait for their reader, as they do at
    // any other end.
    let timeout = if reveal.is_some() { LOCK_TIMEOUT } else { Duration::MAX };
    if is_sealed
        && run.try_write_output(timeout)
        && let Some(reveal) = reveal
    {
        reveal();
    }
    run.try_close_timeline(LOCK_TIMEOUT);
}
