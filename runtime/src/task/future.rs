//! Waiting for a Rust future, with the task as its waker. All waiting for the outside world goes through here.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Waker};

use super::current::Progress;
use super::lifecycle::{Awaits, Notification};
use super::record::Wait;
use super::schedule::{Executor, Schedule};
use crate::failure::{Failure, Fallible};
use crate::sync::Access;
use crate::value::Value;

/// A task yields after this many futures in a row have been ready at once. Each makes a system call, so waiting for the
/// ticks to run out would starve the others. Fewer would be fairer, and pause more often.
const READY_IN_A_ROW: u32 = 128;

/// The future that a task waits for.
pub(crate) struct PendingFuture {
    future: Pin<Box<dyn Future<Output = Fallible<Value>>>>,
    waker: Waker,
    on_cancel: OnCancel,
}

/// What a cancel of its task does to a future.
enum OnCancel {
    Drop,
    /// The cancel sets this flag, and is held back until the future has ended.
    AskToStop(Arc<AtomicBool>),
    /// The cancel has come, and is being held back.
    Stopping,
}

/// Waits for a future. The wait keeps the program alive, and a cancel drops the future.
///
/// A future with a `stop` flag may have an effect that dropping it would hide. A cancel sets the flag and waits on. If
/// the future then succeeds, its result is returned and the cancel stays pending.
///
/// # Safety
/// The future moves between workers with its task. So apart from script values, which only workers ever touch,
/// everything that it holds while it waits must be safe to send to another thread.
#[expect(
    unsafe_code,
    reason = "a future that holds script values cannot be `Send`, so the caller vouches for the rest"
)]
pub unsafe fn await_future(
    worker: &mut impl Executor,
    future: impl Future<Output = Fallible<Value>> + 'static,
    stop: Option<Arc<AtomicBool>>,
) -> Fallible<Progress<Value>> {
    let (current, scheduler) = worker.parts();
    let on_cancel = stop.map_or(OnCancel::Drop, OnCancel::AskToStop);
    let pending =
        Box::new(PendingFuture { future: Box::pin(future), waker: scheduler.waker(current.task()), on_cancel });
    if current.count_future() > READY_IN_A_ROW {
        pending.waker.wake_by_ref();
        return pause_for(worker, pending);
    }
    poll(worker, pending)
}

pub fn finish_future(worker: &mut impl Executor) -> Fallible<Progress<Value>> {
    let (current, scheduler) = worker.parts();
    let Wait::Future(pending) = current.take_wait() else { unreachable!("a finish follows its own start") };
    scheduler.count_futures(-1);
    // A task that was woken as it paused comes back before its worker has decided on its offer.
    scheduler.queue_offer();
    if current.wait_was_cancelled() {
        let cancel = current.unwind_wait();
        return stop(worker, pending, cancel);
    }
    poll(worker, pending)
}

/// The cancel has been delivered, so its shield protects any further wait.
#[cold]
fn stop(worker: &mut impl Executor, mut pending: Box<PendingFuture>, cancel: Failure) -> Fallible<Progress<Value>> {
    let OnCancel::AskToStop(flag) = std::mem::replace(&mut pending.on_cancel, OnCancel::Stopping) else {
        return Err(cancel);
    };
    flag.store(true, SeqCst);
    poll(worker, pending)
}

fn poll(worker: &mut impl Executor, mut pending: Box<PendingFuture>) -> Fallible<Progress<Value>> {
    let progress = match pending.future.as_mut().poll(&mut Context::from_waker(&pending.waker)) {
        Poll::Ready(Err(_)) if matches!(pending.on_cancel, OnCancel::Stopping) => Err(Failure::cancel()),
        Poll::Ready(Ok(value)) if matches!(pending.on_cancel, OnCancel::Stopping) => {
            worker.parts().0.postpone_cancel();
            Ok(Progress::Ready(value))
        }
        Poll::Ready(result) => result.map(Progress::Ready),
        Poll::Pending => pause_for(worker, pending),
    };
    match progress {
        Ok(Progress::Paused) => worker.parts().1.queue_offer_if_busy(),
        _ => worker.parts().1.queue_offer(),
    }
    progress
}

fn pause_for(worker: &mut impl Executor, pending: Box<PendingFuture>) -> Fallible<Progress<Value>> {
    let (current, scheduler) = worker.parts();
    current.reset_future_count();
    if let Err(cancel) = current.check_cancel() {
        return stop(worker, pending, cancel);
    }
    scheduler.count_futures(1);
    Ok(current.start_wait(Awaits::Notification(Notification::Waker), Wait::Future(pending), Access::Shared))
}
