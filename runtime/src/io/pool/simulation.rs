//! What a pool does in a run whose network is simulated. Such a run moves its clock on whenever no task is ready, so it
//! has to know of each call that could still wake one. It makes what calls it can itself, so that they replay.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use super::Work;
use crate::io::poller::Sources;

pub(super) enum SimulatedCalls {
    /// Each call is made at once, by the thread that asks for it.
    Immediate,
    /// The calls that go to a thread are counted.
    Counted(Arc<CountedCalls>),
}

/// The calls on the threads of a run's pools. A call counts until it has woken its task, or its result is taken.
pub(in crate::io) struct CountedCalls {
    count: AtomicUsize,
    had_any_at_mark: AtomicBool,
    sources: Arc<Sources>,
}

/// One call's share of that count.
pub(super) struct CountedCall {
    calls: Arc<CountedCalls>,
    is_finished: AtomicBool,
}

impl CountedCall {
    /// Only the first call of this has an effect.
    pub(super) fn finish(&self) {
        // The worker may be waiting for a call that has woken nobody.
        if !self.is_finished.swap(true, SeqCst) && self.calls.count.fetch_sub(1, SeqCst) == 1 {
            self.calls.sources.wake_poller();
        }
    }
}

pub(super) fn make_now(work: Work) {
    if let Some(waker) = work(Ok(())) {
        waker.wake();
    }
}

impl CountedCalls {
    pub(in crate::io) fn new(sources: Arc<Sources>) -> CountedCalls {
        CountedCalls { count: AtomicUsize::new(0), had_any_at_mark: AtomicBool::new(false), sources }
    }

    /// Counts a call, and returns the work that makes it.
    pub(super) fn add(self: &Arc<Self>, work: Work) -> (Work, Arc<CountedCall>) {
        self.count.fetch_add(1, SeqCst);
        let call = Arc::new(CountedCall { calls: self.clone(), is_finished: AtomicBool::new(false) });
        let share = call.clone();
        let counted = move |thread| {
            if let Some(waker) = work(thread) {
                waker.wake();
            }
            share.finish();
            None
        };
        (Box::new(counted), call)
    }

    /// The worker must take its notices after this. They then hold the wakes of all calls that had ended.
    pub(in crate::io) fn mark(&self) {
        self.had_any_at_mark.store(self.count.load(SeqCst) > 0, SeqCst);
    }

    /// Returns whether a call may wake a task, or may have done so since [`CountedCalls::mark`].
    pub(in crate::io) fn may_wake(&self) -> bool {
        self.had_any_at_mark.load(SeqCst) || self.count.load(SeqCst) > 0
    }
}
