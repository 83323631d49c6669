//! Waiting for a Rust future, with the task as its waker. All waiting for the outside world goes through here.

use std::task::{Context, Poll};

use super::current::Progress;
use super::lifecycle::{Awaits, Notification};
use super::record::{PendingFuture, Wait};
use super::schedule::{Executor, Schedule};
use crate::failure::Fallible;
use crate::sync::Access;
use crate::value::Value;

/// A task yields after this many futures in a row have been ready at once. Each makes a system call, so waiting for the
/// ticks to run out would starve the others. Fewer would be fairer, and pause more often.
const READY_IN_A_ROW: u32 = 128;

/// Waits for a future. The wait keeps the program alive, and a cancel drops the future.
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
) -> Fallible<Progress<Value>> {
    let (current, scheduler) = worker.parts();
    let pending = Box::new(PendingFuture { future: Box::pin(future), waker: scheduler.waker(current.task()) });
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
    if current.wait_was_cancelled() { Err(current.unwind_wait()) } else { poll(worker, pending) }
}

fn poll(worker: &mut impl Executor, mut pending: Box<PendingFuture>) -> Fallible<Progress<Value>> {
    match pending.future.as_mut().poll(&mut Context::from_waker(&pending.waker)) {
        Poll::Ready(result) => result.map(Progress::Ready),
        Poll::Pending => pause_for(worker, pending),
    }
}

fn pause_for(worker: &mut impl Executor, pending: Box<PendingFuture>) -> Fallible<Progress<Value>> {
    let (current, scheduler) = worker.parts();
    current.reset_future_count();
    current.check_cancel()?;
    scheduler.count_futures(1);
    Ok(current.start_wait(Awaits::Notification(Notification::Waker), Wait::Future(pending), Access::Shared))
}
