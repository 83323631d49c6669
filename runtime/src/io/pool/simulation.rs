//! What a pool does in a run whose network is simulated. Such a run moves its clock on whenever no task is ready, so it
//! has to know of each call that could still wake one. It makes what calls it can itself, so that they replay.

use std::ffi::CStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use super::Pool;
use super::job::Work;
use crate::io::poller::Sources;

pub(super) enum Simulation {
    /// Each call is made at once, by the thread that asks for it.
    Immediate,
    /// The calls that go to a thread are counted.
    Counted(Arc<PendingCalls>),
}

/// The calls on the threads of a run's pools. A call counts until it has woken its task.
pub(in crate::io) struct PendingCalls {
    count: AtomicUsize,
    had_any_at_mark: AtomicBool,
    sources: Arc<Sources>,
}

impl Pool {
    /// Returns a pool without threads, for calls that end without any task's help.
    pub(in crate::io) fn immediate(name: &'static CStr) -> Pool {
        let pool = Pool::new(name);
        pool.0.simulation.get_or_init(|| Simulation::Immediate);
        pool
    }

    /// This must come before the first call.
    pub(in crate::io) fn count_calls_in(&self, calls: &Arc<PendingCalls>) {
        self.0.simulation.get_or_init(|| Simulation::Counted(calls.clone()));
    }
}

impl Simulation {
    /// Returns what is left for a thread to do.
    pub(super) fn admit(&self, work: Work) -> Option<Work> {
        let Simulation::Counted(calls) = self else {
            make_now(work);
            return None;
        };
        let calls = calls.clone();
        calls.count.fetch_add(1, SeqCst);
        Some(Box::new(move |thread| {
            if let Some(waker) = work(thread) {
                waker.wake();
            }
            // The worker may be waiting for a call that has woken nobody, or whose task has run already.
            if calls.count.fetch_sub(1, SeqCst) == 1 {
                calls.sources.wake_poller();
            }
            None
        }))
    }
}

pub(super) fn make_now(work: Work) {
    if let Some(waker) = work(Ok(())) {
        waker.wake();
    }
}

impl PendingCalls {
    pub(in crate::io) fn new(sources: Arc<Sources>) -> PendingCalls {
        PendingCalls { count: AtomicUsize::new(0), had_any_at_mark: AtomicBool::new(false), sources }
    }

    /// The worker must take its notices after this. They then hold the wakes of all calls that had ended.
    pub(in crate::io) fn mark(&self) {
        self.had_any_at_mark.store(self.count.load(SeqCst) > 0, SeqCst);
    }

    /// Returns whether a call may wake a task, or may have done so since [`PendingCalls::mark`].
    pub(in crate::io) fn may_wake(&self) -> bool {
        self.had_any_at_mark.load(SeqCst) || self.count.load(SeqCst) > 0
    }
}
