//! Waiting for a Rust future, with the task as its waker. All waiting for the outside world goes through here.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Waker};

use super::current::{Current, Progress};
use super::lifecycle::{Awaits, Notification};
use super::record::Wait;
use super::schedule::{Executor, Schedule};
use super::subject::Subject;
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
    subject: Option<Subject>,
}

impl PendingFuture {
    /// Returns the peer, path or command that the wait is about, on one line. This neither blocks nor changes a count, so
    /// any thread that holds the task's lock may call it.
    pub(crate) fn subject(&self) -> Option<String> {
        self.subject.as_ref().map(Subject::to_string)
    }

    /// Whether a cancel has raised a shield for the length of this wait.
    pub(crate) fn is_stopping(&self) -> bool {
        matches!(self.on_cancel, OnCancel::Stopping)
    }
}

/// Makes the subject of a wait. A future that is ready at once never needs one.
pub type MakeSubject<'a> = &'a dyn Fn() -> Subject;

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
    subject: Option<MakeSubject<'_>>,
    stop: Option<Arc<AtomicBool>>,
) -> Fallible<Progress<Value>> {
    let (current, scheduler) = worker.parts();
    let on_cancel = stop.map_or(OnCancel::Drop, OnCancel::AskToStop);
    let waker = scheduler.waker(current.task());
    let pending = Box::new(PendingFuture { future: Box::pin(future), waker, on_cancel, subject: None });
    if current.count_future() > READY_IN_A_ROW {
        pending.waker.wake_by_ref();
        return pause_for(worker, pending, subject);
    }
    poll(worker, pending, subject)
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
    poll(worker, pending, None)
}

/// Returns the words that follow "task 2" for the wait that the running task has started, with its subject if it has
/// one. A mere yield starts no wait.
pub fn describe_started_wait(current: &Current) -> Option<String> {
    let activity = current.describe_wait()?;
    let subject = match &current.task().lock().wait {
        Wait::Future(pending) => pending.subject(),
        _ => None,
    };
    Some(subject.map_or_else(|| activity.into(), |subject| format!("waits for {subject}")))
}

/// The cancel has been delivered, so its shield protects any further wait.
#[cold]
fn stop(worker: &mut impl Executor, mut pending: Box<PendingFuture>, cancel: Failure) -> Fallible<Progress<Value>> {
    let OnCancel::AskToStop(flag) = std::mem::replace(&mut pending.on_cancel, OnCancel::Stopping) else {
        return Err(cancel);
    };
    flag.store(true, SeqCst);
    poll(worker, pending, None)
}

fn poll(
    worker: &mut impl Executor,
    mut pending: Box<PendingFuture>,
    subject: Option<MakeSubject<'_>>,
) -> Fallible<Progress<Value>> {
    let progress = match pending.future.as_mut().poll(&mut Context::from_waker(&pending.waker)) {
        Poll::Ready(Err(_)) if matches!(pending.on_cancel, OnCancel::Stopping) => Err(Failure::cancel()),
        Poll::Ready(Ok(value)) if matches!(pending.on_cancel, OnCancel::Stopping) => {
            worker.parts().0.postpone_cancel();
            Ok(Progress::Ready(value))
        }
        Poll::Ready(result) => result.map(Progress::Ready),
        Poll::Pending => pause_for(worker, pending, subject),
    };
    match progress {
        Ok(Progress::Paused) => worker.parts().1.queue_offer_if_busy(),
        _ => worker.parts().1.queue_offer(),
    }
    progress
}

/// Only a future's first pause is given a subject, which it then keeps.
fn pause_for(
    worker: &mut impl Executor,
    mut pending: Box<PendingFuture>,
    subject: Option<MakeSubject<'_>>,
) -> Fallible<Progress<Value>> {
    if let Some(make) = subject {
        pending.subject = Some(make());
    }
    let (current, scheduler) = worker.parts();
    current.reset_future_count();
    if let Err(cancel) = current.check_cancel() {
        return stop(worker, pending, cancel);
    }
    scheduler.count_futures(1);
    Ok(current.start_wait(Awaits::Notification(Notification::Waker), Wait::Future(pending), Access::Shared))
}
