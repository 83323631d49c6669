//! A call as the pool holds it, and the future of its result.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

use super::simulation::CountedCall;
use crate::io::errors;
use crate::memory::{LabelSlot, TaskLabel};

/// A queued call. Its argument is an error if no thread can make the call. It returns the waker of its [`Job`].
pub(super) type Work = Box<dyn FnOnce(io::Result<()>) -> Option<Waker> + Send>;

/// The future result of a call. If the job is dropped, a call that has begun goes on to its end, and any other is never
/// made.
pub(in crate::io) struct Job<T>(Arc<Mutex<JobState<T>>>);

struct JobState<T> {
    result: Option<io::Result<T>>,
    waker: Option<Waker>,
    pending: Option<Arc<CountedCall>>,
}

impl<T: Send + 'static> Job<T> {
    pub(super) fn new(call: impl FnOnce() -> io::Result<T> + Send + 'static) -> (Job<T>, Work) {
        let job = Job(Arc::new(Mutex::new(JobState { result: None, waker: None, pending: None })));
        let state = Arc::downgrade(&job.0);
        let label = TaskLabel::current();
        let work = move |thread: io::Result<()>| {
            let state = state.upgrade()?;
            let result = thread.and_then(|()| LabelSlot::new(label).while_own(|| catch_panic(call)));
            let mut state = state.lock();
            state.result = Some(result);
            state.waker.take()
        };
        (job, Box::new(work))
    }

    /// Has the call stop counting as soon as its result is taken. Otherwise a run that has blocked for the result, as it
    /// does for SQLite, would go on to wait for the thread, and let real time onto its clock.
    pub(super) fn finish_with_result(&self, pending: Arc<CountedCall>) {
        self.0.lock().pending = Some(pending);
    }
}

pub(super) fn detached(call: impl FnOnce(io::Result<()>) + Send + 'static) -> Work {
    Box::new(|thread| {
        call(thread);
        None
    })
}

/// A call may run a host's code, such as its source of standard input, and a panic there must not abort the process.
fn catch_panic<T>(call: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|_| Err(errors::with_code("other", "the call panicked")))
}

impl<T> Future for Job<T> {
    type Output = io::Result<T>;

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<T>> {
        let mut state = self.0.lock();
        state.waker = Some(context.waker().clone());
        let Some(result) = state.result.take() else { return Poll::Pending };
        if let Some(pending) = &state.pending {
            pending.finish();
        }
        Poll::Ready(result)
    }
}
