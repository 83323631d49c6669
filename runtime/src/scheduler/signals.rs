//! Answering signals. They belong to the process, so one thread takes them for good, on behalf of the latest run.

use std::sync::{Arc, Once, Weak, mpsc};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use super::census;
use super::shared::Shared;

/// How long an interrupt waits for a reader to take the last output: losing it against seeming to hang.
const LAST_FLUSH: Duration = Duration::from_millis(250);

/// Shows the output of a run whose streams keep it back. It is called after the answer to a signal has been written.
pub type Reveal = Arc<dyn Fn() + Send + Sync>;

static LATEST: Mutex<(Weak<Shared>, Option<Reveal>)> = Mutex::new((Weak::new(), None));

/// Held from a fatal signal until the process is dead.
static DYING: Mutex<()> = Mutex::new(());

pub(super) fn answer_for(shared: &Arc<Shared>, reveal: Option<Reveal>) {
    *LATEST.lock() = (Arc::downgrade(shared), reveal);
}

/// Until this is called, or if the thread cannot start, signals keep their default actions.
pub(super) fn listen() {
    static LISTENER: Once = Once::new();
    LISTENER.call_once(|| _ = start_listener());
}

/// The answer to a fatal signal kills the children. A script that ends because of that must not get its status in first.
pub(super) fn stay_if_dying() {
    drop(DYING.lock());
}

fn start_listener() -> std::io::Result<()> {
    let mut signals = Signals::new([0; 0])?;
    let handle = signals.handle();
    thread::Builder::new().name("signals".into()).spawn(move || signals.forever().for_each(answer))?;
    let hang_up = (!is_ignored(SIGHUP)).then_some(SIGHUP);
    [SIGINT, SIGTERM, SIGQUIT].into_iter().chain(hang_up).try_for_each(|signal| handle.add_signal(signal))
}

/// As under `nohup`.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: an action is plain data, for which zeros are valid; and with no new one, the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

fn answer(signal: i32) {
    let (run, reveal) = LATEST.lock().clone();
    match (signal, run.upgrade()) {
        (SIGQUIT, None) => {}
        (SIGQUIT, Some(shared)) => _ = write_aside(move || list_tasks(&shared), reveal),
        // A test or a search is one of many, and it is the whole that the user wants to stop.
        (SIGINT | SIGTERM, Some(shared)) if reveal.is_none() && shared.outside.deliver_interrupt() => {}
        (_, shared) => {
            let _dying = DYING.lock();
            shared.into_iter().for_each(|shared| cut_short(shared, reveal.clone()));
            // Dying of the signal itself tells a calling shell to stop too.
            _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    }
}

fn list_tasks(shared: &Shared) {
    shared.solo.0.end();
    shared.reporter.preview();
    census::report(shared, |tasks| format!("SIGQUIT: {tasks} unfinished"));
}

fn cut_short(shared: Arc<Shared>, reveal: Option<Reveal>) {
    let children = shared.outside.children.clone();
    shared.close_timeline();
    let last_words = move || {
        shared.reporter.settle();
        _ = shared.reporter.output.seal();
    };
    _ = write_aside(last_words, reveal).recv_timeout(LAST_FLUSH);
    // Last, or the script would see them end and go on.
    children.kill_all();
}

/// A full pipe must not keep the next signal from its answer. The channel closes when all has been written.
fn write_aside(write: impl FnOnce() + Send + 'static, reveal: Option<Reveal>) -> mpsc::Receiver<()> {
    let (writing, done) = mpsc::channel();
    _ = thread::Builder::new().spawn(move || {
        write();
        reveal.inspect(|reveal| reveal());
        drop(writing);
    });
    done
}
