//! The latest run of the process, which answers for what happens to the process: a signal, or a lack of memory.

use std::io::{self, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::shared::Shared;
use super::slot::WorkerSlot;
use crate::memory::{self, Detail, TaskLabel};
use crate::report::TaskOrigin;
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
fn report_exhaustion(detail: Detail) -> bool {
    let (Some(shared), reveal) = run() else { return false };
    std::mem::forget(DYING.try_lock());
    let label = match detail {
        Detail::WithTask => culprit(shared.slots()),
        Detail::Bare => None,
    };
    let message = label.map(|label| format!("error: out of memory in {}\n", describe(&shared, label)));
    let output = &shared.reporter.output;
    let is_sealed = output.try_refuse_more(PATIENCE);
    shared.io.kill_children();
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

/// The calling thread's task. The monitor and a new worker have none, and name one that another worker runs or ran last.
fn culprit<'a>(slots: impl Iterator<Item = &'a Arc<WorkerSlot>>) -> Option<TaskLabel> {
    TaskLabel::current().or_else(|| {
        let candidates = slots.filter_map(|slot| Some((slot.is_idle.load(Relaxed), slot.label.get()?)));
        candidates.min_by_key(|&(is_idle, _)| is_idle).map(|(_, label)| label)
    })
}

fn describe(shared: &Shared, TaskLabel { task: id, spawned_at }: TaskLabel) -> String {
    let name = shared.reporter.name(TaskOrigin { id, spawned_at });
    match shared.program.spawned_function(spawned_at) {
        Some(function) if id != Task::MAIN => format!("{name}, which runs `{function}`"),
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::failure::Site;

    #[test]
    fn a_thread_with_no_task_blames_that_of_a_worker_which_is_awake() {
        // A seat's locks are loom's here, and those exist only within a model.
        loom::model(|| {
            let [new, is_idle, awake] = [(); 3].map(|()| Arc::new(WorkerSlot::default()));
            let label = |task| TaskLabel { task, spawned_at: Site(task as u32 * 10) };
            is_idle.label.set(label(2));
            is_idle.is_idle.store(true, Relaxed);
            awake.label.set(label(3));
            let slots = [new.clone(), is_idle.clone(), awake];

            assert_eq!(is_idle.label.while_own(|| culprit(slots.iter())), Some(label(2)));
            assert_eq!(new.label.while_own(|| culprit(slots.iter())), Some(label(3)));
            assert_eq!(culprit(slots.iter()), Some(label(3)));
            assert_eq!(culprit(slots[..2].iter()), Some(label(2)));
            assert_eq!(culprit(slots[..1].iter()), None);
        });
    }
}
