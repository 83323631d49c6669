//! File calls, which are *offered* before they are queued. The worker that has polled a call's future either makes the
//! call itself, if that can hold nothing up, or has it queued for the runners.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use super::job::{Job, Work, detached};
use super::simulation::make_now;
use super::{Pool, Queued};

/// A file call that a worker has taken, to make it on its own thread.
pub(crate) struct OfferedCall(Work);

impl OfferedCall {
    /// Blocks, and returns the waker of the task that waits for the result.
    pub(crate) fn make(self) -> Option<Waker> {
        (self.0)(Ok(()))
    }
}

impl Pool {
    /// Offers a file call. The caller must be a future that a worker is polling, and that goes on to wait for the job.
    pub(in crate::io) fn offer<T: Send + 'static>(
        &self,
        call: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Job<T> {
        let (job, work) = Job::new(call);
        self.offer_work(work);
        job
    }

    /// Does [`Pool::offer`], except in a run whose network is simulated. That makes the call at once, unless it
    /// `may_wait` for another task or program.
    pub(in crate::io) fn offer_or_make<T: Send + 'static>(
        &self,
        may_wait: impl FnOnce() -> bool,
        call: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Job<T> {
        let (job, work) = Job::new(call);
        if self.0.simulation.get().is_some() && !may_wait() {
            make_now(work);
        } else {
            self.offer_work(work);
        }
        job
    }

    /// Does [`Pool::offer`] for a call that wakes its future by itself.
    pub(in crate::io) fn offer_detached(&self, call: impl FnOnce(io::Result<()>) + Send + 'static) {
        self.offer_work(detached(call));
    }

    fn offer_work(&self, work: Work) {
        if !self.0.is_supervised.load(Relaxed) {
            return self.submit(Queued { work, is_file_call: false });
        }
        if let Some(earlier) = self.replace_offer(Some(work)) {
            self.submit(Queued { work: earlier, is_file_call: true });
        }
    }

    pub(super) fn replace_offer(&self, work: Option<Work>) -> Option<Work> {
        let mut offer = self.0.offer.lock();
        self.0.has_offer.store(work.is_some(), Relaxed);
        std::mem::replace(&mut offer, work)
    }
}

/// These methods are for the scheduler.
impl Pool {
    /// Promises that each offer is taken or queued, and that [`Pool::relieve_stall`] is called for as long as
    /// [`Pool::may_stall`] holds.
    pub(crate) fn supervise(&self) {
        self.0.is_supervised.store(true, Relaxed);
    }

    #[inline]
    pub(crate) fn has_offer(&self) -> bool {
        self.0.has_offer.load(Relaxed)
    }

    pub(crate) fn take_offer(&self) -> Option<OfferedCall> {
        self.replace_offer(None).map(OfferedCall)
    }

    /// Leaves the offered call, if there is one, to the pool's threads.
    #[inline]
    pub(crate) fn queue_offer(&self) {
        if self.has_offer()
            && let Some(work) = self.replace_offer(None)
        {
            self.submit(Queued { work, is_file_call: true });
        }
    }

    /// Whether a result will probably come in less time than it takes to sleep and be woken.
    pub(crate) fn expects_result(&self) -> bool {
        self.0.expects_result.load(Relaxed)
    }

    /// Whether a queued call would be held up if the calls before it blocked.
    pub(crate) fn may_stall(&self) -> bool {
        self.0.state.lock().runners.are_relied_on()
    }

    /// Gives each queued call a thread, if none has left the queue since the last time.
    pub(crate) fn relieve_stall(&self) {
        let mut state = self.0.state.lock();
        if state.runners.check_for_stall() {
            self.serve_each(state);
        }
    }
}
