//! The latest run of the process, which answers for what happens to the process: a signal, or a lack of memory.

use std::sync::Arc;
use std::time::Duration;

use kl_vm::tooling::{RunHandle, WeakRun};
use parking_lot::{Mutex, MutexGuard};

/// How long a dying process waits for a lock that a thread which is out of memory may hold for good.
pub(super) const LOCK_TIMEOUT: Duration = Duration::from_secs(2);

/// A function that shows the output of a run whose streams keep it back, as those of a test or a search do.
pub(crate) type Reveal = Arc<dyn Fn() + Send + Sync>;

struct Listed {
    run: WeakRun,
    reveal: Option<Reveal>,
    /// A thread runs one run at a time.
    thread: usize,
}

/// The latest run of each thread that starts runs, oldest first. Only a search has several.
static LATEST: Mutex<Vec<Listed>> = Mutex::new(Vec::new());

/// This lock is held from a fatal event until the process is dead.
static DYING: Mutex<()> = Mutex::new(());

pub(crate) fn set_latest_run(run: &RunHandle, reveal: Option<Reveal>) {
    let listed = Listed { run: run.downgrade(), reveal, thread: this_thread() };
    let mut latest = LATEST.lock();
    latest.retain(|other| other.thread != listed.thread && other.run.is_alive());
    latest.push(listed);
}

/// Returns a number that no other live thread has. Asking for the thread's id could allocate.
fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}

/// Of several runs, this returns the calling thread's own, or else the one that has gone on longest, since that is the one
/// that may hang. It returns `None` between runs.
pub(super) fn latest_run() -> Option<(RunHandle, Option<Reveal>)> {
    // A thread that is out of memory may hold the lock.
    let latest = LATEST.try_lock_for(LOCK_TIMEOUT)?;
    let own = latest.iter().filter(|listed| listed.thread == this_thread());
    own.chain(latest.iter()).find_map(|listed| Some((listed.run.upgrade()?, listed.reveal.clone())))
}

/// Returns `None` if another thread is still ending the process after `timeout`.
pub(super) fn begin_dying(timeout: Duration) -> Option<MutexGuard<'static, ()>> {
    DYING.try_lock().or_else(|| if timeout.is_zero() { None } else { DYING.try_lock_for(timeout) })
}

/// A dying process kills its children. A script that ends because of that must not get its own status in first.
pub(crate) fn wait_if_dying() {
    drop(DYING.lock());
}
