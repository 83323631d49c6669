//! The latest run of the process, which answers for what happens to the process: a signal, or a lack of memory.

use std::io::{self, Write};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::shared::Shared;
use crate::memory::{self, Blame};
use crate::report::Origin;
use crate::task::Task;

/// How long a dying process waits for a lock that a thread which is out of memory may hold for good.
const PATIENCE: Duration = Duration::from_secs(2);

/// Shows the output of a run whose streams keep it back. It is called after the answer to a signal has been written.
pub type Reveal = Arc<dyn Fn() + Send + Sync>;

static LATEST: Mutex<(Weak<Shared>, Option<Reveal>)> = Mutex::new((Weak::new(), None));

/// It is held from a fatal event until the process is dead.
static DYING: Mutex<()> = Mutex::new(());

pub(super) fn set(shared: &Arc<Shared>, reveal: Option<Reveal>) {
    *LATEST.lock() = (Arc::downgrade(shared), reveal);
    memory::on_exhaustion(report_exhaustion);
}

pub(super) fn run() -> (Option<Arc<Shared>>, Option<Reveal>) {
    let (run, reveal) = &*LATEST.lock();
    (run.upgrade(), reveal.clone())
}

/// It gives `None` if the process is dying of a lack of memory already, and has not got its last output out.
pub(super) fn begin_dying() -> Option<MutexGuard<'static, ()>> {
    DYING.try_lock_for(PATIENCE)
}

/// A dying process kills its children. A script that ends because of that must not get its own status in first.
pub(super) fn stay_if_dying() {
    drop(DYING.lock());
}

/// Only naming the task and closing the timeline allocate.
fn report_exhaustion(blame: Option<Blame>) -> bool {
    let (Some(shared), reveal) = run() else { return false };
    std::mem::forget(DYING.try_lock());
    let message = blame.map(|blame| format!("error: out of memory in {}\n", describe(&shared, blame)));
    let output = &shared.reporter.output;
    let is_sealed = output.try_refuse_more(PATIENCE);
    shared.outside.children.kill_all();
    // Only streams that keep the output back allocate. The process's own wait for their reader, as at any other end.
    let patience = if reveal.is_some() { PATIENCE } else { Duration::MAX };
    if is_sealed
        && output.try_write_all(patience)
        && let Some(reveal) = reveal
    {
        reveal();
    }
    if let Some(timeline) = &shared.timeline {
        timeline.try_close(shared.clock.now(), PATIENCE);
    }
    _ = io::stderr().write_all(message.as_deref().unwrap_or("error: out of memory\n").as_bytes());
    true
}

fn describe(shared: &Shared, Blame { task: id, spawned_at }: Blame) -> String {
    let name = shared.reporter.name(Origin { id, spawned_at });
    match shared.program.spawned_function(spawned_at) {
        Some(function) if id != Task::MAIN => format!("{name}, which runs `{function}`"),
        _ => name,
    }
}
