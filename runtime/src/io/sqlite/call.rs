//! One call of SQLite on a pool thread: how it is stopped, and how a simulated run waits for it.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::task::{Context, Poll, Waker, ready};
use std::time::{Duration, Instant};

use rusqlite::InterruptHandle;

use super::errors::{self, Outcome};
use crate::failure::Fallible;
use crate::io::errors::cannot;
use crate::io::pool::{Job, Pool};

/// SQLite asks whether to go on after this many of its instructions. Fewer would stop it sooner, and slow it down.
pub(super) const STEPS_PER_CHECK: i32 = 1000;

/// A call counts as slow after this many checks. More would let larger queries replay under a seed, and would hold up a
/// simulated `timeout` for longer.
const QUICK_CHECKS: u32 = 10_000;

/// The longest sleep between tries for another connection's lock: noticing a release or a cancel against wake-ups.
const MAX_RETRY_MS: u64 = 10;

/// That sleep grows by a millisecond for this many other waiters, whose tries would otherwise slow the lock's holder.
const WAITERS_PER_MS: usize = 2;

/// The future result of a call. Dropping it stops the call, and no other.
pub struct Call<T> {
    job: Job<Outcome<T>>,
    is_abandoned: Arc<AtomicBool>,
    /// Each side sets its flag before it reads the other's, so a call that is abandoned without this never writes.
    may_write: Arc<AtomicBool>,
    /// This gets a message if the call turns out to be slow, and is disconnected when the call ends.
    slowness: Receiver<()>,
}

/// The pool thread's side of a [`Call`].
#[derive(Clone)]
pub(super) struct Watch {
    is_abandoned: Arc<AtomicBool>,
    may_write: Arc<AtomicBool>,
    slowness: SyncSender<()>,
    pool: Pool,
}

impl<T: Send + 'static> Call<T> {
    pub(super) fn start(pool: &Pool, work: impl FnOnce(&Watch) -> Outcome<T> + Send + 'static) -> Call<T> {
        let is_abandoned = Arc::new(AtomicBool::new(false));
        let may_write = Arc::new(AtomicBool::new(false));
        let (sender, slowness) = sync_channel(1);
        let watch = Watch {
            is_abandoned: is_abandoned.clone(),
            may_write: may_write.clone(),
            slowness: sender,
            pool: pool.clone(),
        };
        Call { job: pool.run(move || Ok(work(&watch))), is_abandoned, may_write, slowness }
    }

    /// Returns a flag that stops the call. The future then fails at once, unless the call may have written.
    pub fn stop_flag(&self) -> Arc<AtomicBool> {
        self.is_abandoned.clone()
    }

    /// Blocks until the call ends, or returns `None` as soon as it is slow. That is a matter of SQLite's instructions
    /// and of locks, never of time, so a simulated run that waits in this way can be replayed.
    pub fn block_while_quick(&mut self) -> Option<Fallible<T>> {
        if self.slowness.recv().is_ok() {
            return None;
        }
        loop {
            // The pool thread has only to store the result.
            match Pin::new(&mut *self).poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(result) => return Some(result),
                Poll::Pending => std::thread::yield_now(),
            }
        }
    }
}

impl<T> Future for Call<T> {
    type Output = Fallible<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Fallible<T>> {
        if self.is_abandoned.load(SeqCst) && !self.may_write.load(SeqCst) {
            return Poll::Ready(Err(errors::interrupted().into()));
        }
        let outcome = ready!(Pin::new(&mut self.job).poll(context));
        Poll::Ready(outcome.map_err(|error| cannot("use", "the database", &error))?.map_err(Into::into))
    }
}

impl<T> Drop for Call<T> {
    fn drop(&mut self) {
        self.is_abandoned.store(true, SeqCst);
    }
}

impl Watch {
    pub(super) fn is_abandoned(&self) -> bool {
        self.is_abandoned.load(SeqCst)
    }

    /// This comes before anything that may write. From then on, a cancel waits to learn how the call has ended.
    pub(super) fn announce_write(&self) -> Outcome<()> {
        self.may_write.store(true, SeqCst);
        if self.is_abandoned() { Err(errors::interrupted()) } else { Ok(()) }
    }

    pub(super) fn report_slow(&self) {
        _ = self.slowness.try_send(());
    }

    /// Returns a handler that interrupts the statement. It does so through `connection`, because SQLite also calls the
    /// handler after a statement has committed, and a result of true would then make that look undone.
    pub(super) fn progress_handler<F: Fn() -> bool>(
        &self,
        connection: InterruptHandle,
        must_stop: F,
    ) -> impl FnMut() -> bool + use<F> {
        let watch = self.clone();
        let mut checks = 0_u32;
        move || {
            checks = checks.saturating_add(1);
            if checks == QUICK_CHECKS {
                watch.report_slow();
            }
            if must_stop() {
                connection.interrupt();
            }
            false
        }
    }

    /// Returns a handler that sleeps, and whose result says whether to try for the lock again.
    pub(super) fn busy_handler<F: Fn() -> bool>(
        &self,
        limit: Duration,
        must_stop: F,
    ) -> impl FnMut(i32) -> bool + use<F> {
        let watch = self.clone();
        let mut first_try = Instant::now();
        move |tries| {
            if tries == 0 {
                first_try = Instant::now();
            }
            if first_try.elapsed() >= limit {
                return false;
            }
            watch.report_slow();
            let for_others = (watch.pool.sleeping_threads() / WAITERS_PER_MS) as u64;
            watch.pool.sleep(Duration::from_millis(MAX_RETRY_MS.min(1 + tries as u64) + for_others));
            !must_stop()
        }
    }
}
