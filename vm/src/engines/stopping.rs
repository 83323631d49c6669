//! Unwinds a task of a session that stays in plain code, where a cancel cannot reach it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

/// One worker's flag, with the turn that the worker is in.
#[derive(Default)]
pub(super) struct StopFlag {
    /// A request is made and cleared under this lock, so it never meets a later turn than the one that it was meant for.
    progress: Mutex<Progress>,
    /// Plain code tests this flag where pausable code has a tick.
    pub(super) stop_request: AtomicBool,
}

#[derive(Default)]
struct Progress {
    task_id: i64,
    /// The check in which the turn was first seen.
    seen_in: Option<u64>,
}

impl StopFlag {
    pub(super) fn begin(&self, task_id: i64) {
        let mut progress = self.progress.lock();
        *progress = Progress { task_id, seen_in: None };
        self.stop_request.store(false, Relaxed);
    }
}

#[derive(Default)]
pub(super) struct StopFlags {
    workers: Mutex<Vec<Weak<StopFlag>>>,
}

impl StopFlags {
    pub(super) fn add_worker(&self) -> Arc<StopFlag> {
        let (turn, mut workers) = (Arc::default(), self.workers.lock());
        workers.retain(|worker| worker.strong_count() > 0);
        workers.push(Arc::downgrade(&turn));
        turn
    }

    /// Stops each turn that has lasted since the check before this one, if its task is to be stopped. `check` rises
    /// by one at each call.
    pub(super) fn stop_long(&self, check: u64, mut is_to_stop: impl FnMut(i64) -> bool) {
        let turns = Vec::from_iter(self.workers.lock().iter().filter_map(Weak::upgrade));
        for turn in turns {
            let mut progress = turn.progress.lock();
            let (task_id, is_long) = (progress.task_id, progress.seen_in.replace(check) == Some(check - 1));
            // The answer may have to wait for the worker, which needs this lock to begin a turn.
            drop(progress);
            if is_long && is_to_stop(task_id) {
                let progress = turn.progress.lock();
                turn.stop_request.store(progress.seen_in == Some(check), Relaxed);
            }
        }
    }
}
