//! Answering signals. They belong to the process, so one thread takes them for good, on behalf of the latest run.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::{Handle, Signals};

use super::latest::{self, Reveal};
use super::shared::{ExitState, Shared};
use super::task_dump;
use crate::memory::start_helper_thread;
use crate::sys::{die_of, is_ignored};

/// How long an interrupt waits for a reader that has stalled: losing the last output against seeming to hang.
const LAST_FLUSH: Duration = Duration::from_millis(250);

/// It waits this many times as long at the most for one that is slow.
const MOST_WAITS: usize = 40;

struct Listener {
    handle: Handle,
    /// The signals that the process was started to ignore, as under `nohup` or after `&` in a shell script.
    ignored: Vec<i32>,
}

static LISTENER: OnceLock<Option<Listener>> = OnceLock::new();

/// Until this is called, or if the thread cannot start, signals keep their default actions.
pub(super) fn listen() {
    LISTENER.get_or_init(|| start_listener().ok());
}

/// For a script that waits for an interrupt. It gets even one that would otherwise be ignored.
pub(super) fn listen_for_interrupts() {
    listen();
    if let Some(Some(listener)) = LISTENER.get() {
        for signal in [SIGINT, SIGTERM] {
            _ = listener.handle.add_signal(signal);
        }
    }
}

fn start_listener() -> std::io::Result<Listener> {
    let mut signals = Signals::new([0; 0])?;
    let handle = signals.handle();
    start_helper_thread(c"signals", move || signals.forever().for_each(answer))?;
    let (ignored, fatal): (Vec<_>, Vec<_>) = [SIGINT, SIGTERM, SIGHUP].into_iter().partition(|&each| is_ignored(each));
    for signal in fatal.into_iter().chain([SIGQUIT]) {
        handle.add_signal(signal)?;
    }
    Ok(Listener { handle, ignored })
}

fn was_ignored(signal: i32) -> bool {
    LISTENER.wait().as_ref().is_some_and(|listener| listener.ignored.contains(&signal))
}

fn answer(signal: i32) {
    let (run, reveal) = latest::run();
    match (signal, run) {
        (SIGQUIT, None) => {}
        (SIGQUIT, Some(shared)) => _ = write_aside(move || list_tasks(&shared), reveal),
        // A test or a search is one of many, and it is the whole that the user wants to stop.
        (SIGINT | SIGTERM, Some(shared)) if reveal.is_none() && shared.io.deliver_interrupt() => {}
        _ if was_ignored(signal) => {}
        (_, run) => {
            let dying = latest::begin_dying();
            if let (Some(shared), Some(_)) = (run, &dying) {
                cut_short(&shared, reveal);
            }
            die_of(signal);
        }
    }
}

fn list_tasks(shared: &Shared) {
    shared.bias.0.revoke();
    shared.reporter.preview();
    task_dump::report(shared, |tasks| format!("SIGQUIT: {tasks} unfinished"));
    let output = &shared.reporter.output;
    shared.check_output(output.write_up_to(output.queued()));
}

fn cut_short(shared: &Arc<Shared>, reveal: Option<Reveal>) {
    let (traced, reporter) = (shared.clone(), shared.reporter.clone());
    let closing = shared.timeline.is_some().then(|| write_aside(move || _ = traced.close_timeline(), None));
    let report = move || {
        reporter.report_unhandled();
        _ = reporter.output.seal();
    };
    let writing = write_aside(report, reveal);
    if let Some(closing) = closing {
        _ = closing.recv_timeout(LAST_FLUSH);
    }
    // The tasks stop, so that they do nothing more while a slow reader is waited for. The signal decides the status.
    shared.end(ExitState::Abandoned { status: 1 }, || {});
    for _ in 0..MOST_WAITS {
        let before = shared.reporter.output.written();
        if writing.recv_timeout(LAST_FLUSH) != Err(RecvTimeoutError::Timeout)
            || shared.reporter.output.written() == before
        {
            break;
        }
    }
    shared.io.kill_children();
}

/// A full pipe must not keep the next signal from its answer. The channel closes when all has been written.
fn write_aside(write: impl FnOnce() + Send + 'static, reveal: Option<Reveal>) -> mpsc::Receiver<()> {
    let (writing, done) = mpsc::channel();
    _ = start_helper_thread(c"last words", move || {
        write();
        if let Some(reveal) = reveal {
            reveal();
        }
        drop(writing);
    });
    done
}
