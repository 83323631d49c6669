//! Answering signals. They belong to the process, so one thread takes them for good, on behalf of the latest run.

use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use kl_vm::tooling::sys::{die_of, is_ignored};
use kl_vm::tooling::{RunHandle, start_helper_thread};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::{Handle, Signals};

use super::latest::{LOCK_TIMEOUT, Reveal, begin_dying, latest_run};
use crate::report::{close_timeline, say};

/// How long an interrupt waits for a reader that has stalled: losing the last output against seeming to hang.
const LAST_FLUSH: Duration = Duration::from_millis(250);

/// An interrupt waits at most this many times as long for a reader that is only slow.
const MOST_WAITS: usize = 40;

/// How long an interrupt waits for the last checkpoint of a durable run, which may be large or have a slow disk.
const LAST_CHECKPOINT: Duration = Duration::from_secs(10);

/// How long an interrupt waits for the last report, which may be large too.
const LAST_REPORT: Duration = Duration::from_secs(10);

/// Writes a report to its file, and returns what to say of it, unless that has been done.
type WriteReport = fn() -> Option<String>;

static WRITE_REPORT: OnceLock<WriteReport> = OnceLock::new();

/// Returns whether it has dealt with a SIGINT.
type TakeInterrupt = Box<dyn Fn() -> bool + Send + Sync>;

static TAKE_INTERRUPT: OnceLock<TakeInterrupt> = OnceLock::new();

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

/// A script that waits for an interrupt gets even one that would otherwise be ignored.
pub(super) fn listen_for_interrupts() {
    listen();
    if let Some(Some(listener)) = LISTENER.get() {
        for signal in [SIGINT, SIGTERM] {
            _ = listener.handle.add_signal(signal);
        }
    }
}

/// Has a report written if a signal ends the process, even one that comes before the run.
pub(crate) fn before_fatal_signal(write_report: WriteReport) {
    WRITE_REPORT.get_or_init(|| write_report);
    listen();
}

/// Offers each SIGINT to a function, before the run and its script get it.
pub(crate) fn divert_interrupts(take: impl Fn() -> bool + Send + Sync + 'static) {
    TAKE_INTERRUPT.get_or_init(|| Box::new(take));
    listen();
}

/// Ends the process as a SIGINT does that nothing has taken.
pub(crate) fn end_as_interrupted() {
    end_by(SIGINT, latest_run());
}

fn start_listener() -> std::io::Result<Listener> {
    let mut signals = Signals::new([0; 0])?;
    let handle = signals.handle();
    start_helper_thread(c"signals", move || {
        for signal in signals.forever() {
            answer(signal);
        }
    })?;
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
    match (signal, latest_run()) {
        (SIGQUIT, None) => {}
        (SIGQUIT, Some((run, reveal))) => {
            write_in_background(move || run.dump_tasks(|tasks| format!("SIGQUIT: {tasks} unfinished")), reveal);
        }
        (SIGINT, _) if TAKE_INTERRUPT.get().is_some_and(|take| take()) => {}
        // A run whose output is kept back is one of many, and it is the whole that the user wants to stop.
        (SIGINT | SIGTERM, Some((run, None))) if run.deliver_interrupt() => {}
        _ if was_ignored(signal) => {}
        (_, latest) => end_by(signal, latest),
    }
}

fn end_by(signal: i32, latest: Option<(RunHandle, Option<Reveal>)>) {
    let dying = begin_dying(LOCK_TIMEOUT);
    if let (Some((run, reveal)), Some(_)) = (&latest, &dying) {
        cut_short(run, reveal.clone());
    }
    if let (Some(&write_report), Some(_)) = (WRITE_REPORT.get(), &dying) {
        write_last_report(write_report);
    }
    super::terminal::restore_modes();
    die_of(signal);
}

fn cut_short(run: &RunHandle, reveal: Option<Reveal>) {
    run.stop_at_checkpoint(LAST_CHECKPOINT);
    let closing = run.has_timeline().then(|| {
        let run = run.clone();
        write_in_background(move || close_timeline(&run), None)
    });
    let writing = {
        let run = run.clone();
        write_in_background(move || run.seal_output(), reveal)
    };
    if let Some(closing) = closing {
        _ = closing.recv_timeout(LAST_FLUSH);
    }
    // The tasks stop, so that they do nothing more while a slow reader is waited for. The signal decides the status.
    run.stop();
    for _ in 0..MOST_WAITS {
        let before = run.output_written();
        let is_done = writing.recv_timeout(LAST_FLUSH) != Err(RecvTimeoutError::Timeout);
        if is_done || run.output_written() == before {
            break;
        }
    }
    run.kill_children();
}

/// The file is worth a long wait, but a reader of standard error that has stalled is not.
fn write_last_report(write_report: WriteReport) {
    let (sender, written) = mpsc::channel();
    write_in_background(move || _ = sender.send(write_report()), None);
    if let Ok(Some(message)) = written.recv_timeout(LAST_REPORT) {
        _ = write_in_background(move || say(format_args!("{message}")), None).recv_timeout(LAST_FLUSH);
    }
}

/// A full pipe must not keep the next signal from its answer. The channel closes when all has been written.
fn write_in_background(write: impl FnOnce() + Send + 'static, reveal: Option<Reveal>) -> mpsc::Receiver<()> {
    let (writing, done) = mpsc::channel();
    _ = start_helper_thread(c"final output", move || {
        write();
        if let Some(reveal) = reveal {
            reveal();
        }
        drop(writing);
    });
    done
}
