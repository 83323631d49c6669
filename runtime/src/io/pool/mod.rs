//! A run's threads for the calls that can only block. A thread starts when it is needed, and ends when it is not.
//!
//! These threads are not workers, so a call must hold no script value.

use std::collections::VecDeque;
use std::ffi::CStr;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::errors;
use crate::memory::{HELPER_STACK_BYTES, LabelSlot, TaskLabel};
use crate::sys::{JoinHandle, mapping_limit, start_thread};

/// More threads let more slow calls overlap, such as look-ups of names, and cost a stack each.
const MAX_THREADS: usize = 128;

/// How long a thread waits for more work: starting threads again against keeping their stacks.
const KEEP_ALIVE: Duration = Duration::from_secs(10);

/// How long [`Pool::close`] waits for calls in progress. A call such as a read of a terminal may never return, and each
/// run of a long series may leave one behind, so this is about what starting the call's thread has cost.
const CALL_TIMEOUT: Duration = Duration::from_micros(200);

/// How long [`Pool::close`] waits for idle threads, which only have to be scheduled in order to end.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);

/// A queued call. Its argument is an error if no thread can make the call. It returns the waker of its [`Job`].
type Work = Box<dyn FnOnce(io::Result<()>) -> Option<Waker> + Send>;

/// A handle to a pool. Creating a pool makes no system call.
#[derive(Clone)]
pub(super) struct Pool(Arc<Inner>);

struct Inner {
    thread_name: &'static CStr,
    stack_bytes: usize,
    state: Mutex<State>,
    work_added: Condvar,
    thread_ended: Condvar,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Work>,
    /// The number of threads, including those that are being started.
    threads: usize,
    /// The number of those threads that are not in a call.
    idle: usize,
    /// The number of threads in [`Pool::sleep`], which do not count against [`MAX_THREADS`].
    sleeping: usize,
    /// The limit on all threads. Unless the pool was made with one, it is worked out at the first call.
    max_threads: Option<usize>,
    /// When a call last left no thread to spare.
    all_needed_at: Option<Instant>,
    is_closed: bool,
    /// The threads that have ended since the pool was closed.
    ended: Vec<JoinHandle>,
}

/// The future result of a call. If the job is dropped, a call that has begun goes on to its end, and any other is never
/// made.
pub(super) struct Job<T>(Arc<Mutex<JobState<T>>>);

struct JobState<T> {
    result: Option<io::Result<T>>,
    waker: Option<Waker>,
}

/// Tells a long call whether anything still waits for it.
pub(super) struct Cancellation(Weak<()>);

impl Cancellation {
    pub(super) fn check(&self) -> io::Result<()> {
        if self.0.strong_count() > 0 { Ok(()) } else { Err(errors::closed("the call has been cancelled")) }
    }
}

impl Pool {
    pub(super) fn new(thread_name: &'static CStr) -> Pool {
        Pool::with_stacks(thread_name, HELPER_STACK_BYTES)
    }

    pub(super) fn with_stacks(thread_name: &'static CStr, stack_bytes: usize) -> Pool {
        let inner = Inner {
            thread_name,
            stack_bytes,
            state: Mutex::default(),
            work_added: Condvar::new(),
            thread_ended: Condvar::new(),
        };
        Pool(Arc::new(inner))
    }

    pub(super) fn with_one_thread(thread_name: &'static CStr) -> Pool {
        let pool = Pool::new(thread_name);
        pool.0.state.lock().max_threads = Some(1);
        pool
    }

    /// Queues a call at once, whether or not the job is polled.
    pub(super) fn run<T: Send + 'static>(&self, call: impl FnOnce() -> io::Result<T> + Send + 'static) -> Job<T> {
        let job = Job(Arc::new(Mutex::new(JobState { result: None, waker: None })));
        let state = Arc::downgrade(&job.0);
        let label = TaskLabel::current();
        self.submit(Box::new(move |thread| {
            let state = state.upgrade()?;
            let result = thread.and_then(|()| LabelSlot::new(label).while_own(|| catch_panic(call)));
            let mut state = state.lock();
            state.result = Some(result);
            state.waker.take()
        }));
        job
    }

    /// Makes a long call, which can test whether its future has been dropped.
    pub(super) async fn run_cancellable<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Cancellation) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let waiter = Arc::new(());
        let cancellation = Cancellation(Arc::downgrade(&waiter));
        self.run(move || call(&cancellation)).await
    }

    /// Queues a call that nobody waits for. If no thread can make it, it is made elsewhere with the reason.
    pub(super) fn run_detached(&self, call: impl FnOnce(io::Result<()>) + Send + 'static) {
        self.submit(Box::new(|thread| {
            call(thread);
            None
        }));
    }

    /// Sleeps in a call that waits for another. That one may be in the queue, so a further thread may start meanwhile.
    pub(super) fn sleep(&self, time: Duration) {
        let mut state = self.0.state.lock();
        state.sleeping += 1;
        self.serve_queue(state);
        std::thread::sleep(time);
        self.0.state.lock().sleeping -= 1;
    }

    pub(super) fn sleeping_threads(&self) -> usize {
        self.0.state.lock().sleeping
    }

    /// Fails the queued calls and all later ones, and joins the threads. A thread that is still in a call after
    /// [`CALL_TIMEOUT`] is left to end when that call returns.
    pub(super) fn close(&self) {
        let mut state = self.0.state.lock();
        state.is_closed = true;
        if state.threads == 0 {
            return;
        }
        let queued = std::mem::take(&mut state.queue);
        self.0.work_added.notify_all();
        let start = Instant::now();
        while state.threads > 0 {
            let deadline = start + if state.idle > 0 { EXIT_TIMEOUT } else { CALL_TIMEOUT };
            if Instant::now() >= deadline {
                break;
            }
            self.0.thread_ended.wait_until(&mut state, deadline);
        }
        let ended = std::mem::take(&mut state.ended);
        drop(state);
        for thread in ended {
            thread.join();
        }
        for work in queued {
            fail(work, closed());
        }
    }

    fn submit(&self, work: Work) {
        let mut state = self.0.state.lock();
        if state.is_closed {
            drop(state);
            return fail(work, closed());
        }
        state.queue.push_back(work);
        if state.queue.len() >= state.idle {
            state.all_needed_at = Some(Instant::now());
        }
        self.serve_queue(state);
    }

    /// Wakes a thread for the queued calls, and starts one if too few are idle.
    fn serve_queue(&self, mut state: MutexGuard<'_, State>) {
        if state.queue.is_empty() {
            return;
        }
        let needs_thread = state.needs_thread(self.0.stack_bytes);
        if needs_thread {
            state.threads += 1;
            state.idle += 1;
        }
        drop(state);
        self.0.work_added.notify_one();
        if needs_thread {
            self.add_thread();
        }
    }

    /// Starts a thread that has been counted already. If the system refuses, the queued calls wait for the other
    /// threads, or fail if there are none.
    fn add_thread(&self) {
        let inner = self.0.clone();
        let Err(error) = start_thread(inner.thread_name, inner.stack_bytes, move |handle| inner.serve(handle)) else {
            return;
        };
        let mut state = self.0.state.lock();
        state.remove_idle_thread();
        let stranded = if state.threads == 0 { std::mem::take(&mut state.queue) } else { VecDeque::new() };
        drop(state);
        for work in stranded {
            fail(work, errors::with_code("other", &error));
        }
    }
}

impl Inner {
    /// Runs one thread of the pool.
    fn serve(&self, handle: JoinHandle) {
        let mut state = self.state.lock();
        loop {
            if let Some(work) = state.queue.pop_front() {
                state.idle -= 1;
                let waker = MutexGuard::unlocked(&mut state, || work(Ok(())));
                // The thread is idle before the task goes on, so a series of calls needs only this thread.
                state.idle += 1;
                if let Some(waker) = waker {
                    MutexGuard::unlocked(&mut state, || waker.wake());
                }
            } else if state.is_closed || state.has_surplus_threads() {
                break;
            } else {
                let timed_out = self.work_added.wait_for(&mut state, KEEP_ALIVE).timed_out();
                if timed_out && state.queue.is_empty() {
                    break;
                }
            }
        }
        state.remove_idle_thread();
        if state.is_closed {
            state.ended.push(handle);
            self.thread_ended.notify_one();
        }
    }
}

impl State {
    fn needs_thread(&mut self, stack_bytes: usize) -> bool {
        self.queue.len() > self.idle
            && self.threads < MAX_THREADS + self.sleeping
            && self.threads < *self.max_threads.get_or_insert_with(|| affordable_threads(stack_bytes))
    }

    /// A trickle of calls goes round all the threads, so none of them would ever wait for long enough to end.
    fn has_surplus_threads(&self) -> bool {
        self.idle > 1 && self.all_needed_at.is_some_and(|time| time.elapsed() > KEEP_ALIVE)
    }

    fn remove_idle_thread(&mut self) {
        self.threads -= 1;
        self.idle -= 1;
    }
}

/// Under a limit on mappings, the stacks take at most an eighth of it.
fn affordable_threads(stack_bytes: usize) -> usize {
    mapping_limit().map_or(usize::MAX, |limit| (limit / 8 / stack_bytes).max(1))
}

/// A call may run a host's code, such as its source of standard input, and a panic there must not abort the process.
fn catch_panic<T>(call: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|_| Err(errors::with_code("other", "the call panicked")))
}

fn fail(work: Work, error: io::Error) {
    if let Some(waker) = work(Err(error)) {
        waker.wake();
    }
}

fn closed() -> io::Error {
    errors::closed("the program is ending")
}

impl<T> Future for Job<T> {
    type Output = io::Result<T>;

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<T>> {
        let mut state = self.0.lock();
        state.waker = Some(context.waker().clone());
        state.result.take().map_or(Poll::Pending, Poll::Ready)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, mpsc};

    use super::*;

    fn finish<T>(mut job: Job<T>) -> io::Result<T> {
        loop {
            match Pin::new(&mut job).poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(result) => return result,
                Poll::Pending => std::thread::yield_now(),
            }
        }
    }

    #[test]
    fn closing_ends_the_threads_and_fails_later_calls() {
        let pool = Pool::new(c"pool");
        let barrier = Arc::new(Barrier::new(4));
        let jobs = [(); 4].map(|()| barrier.clone()).map(|barrier| pool.run(move || Ok(barrier.wait())));
        for job in jobs {
            finish(job).unwrap();
        }
        while pool.0.state.lock().idle < 4 {
            std::thread::yield_now();
        }
        pool.close();
        assert_eq!(Arc::strong_count(&pool.0), 1);
        assert!(finish(pool.run(|| Ok(()))).is_err());
    }

    #[test]
    fn closing_leaves_a_blocked_call_to_end_by_itself() {
        let pool = Pool::with_one_thread(c"pool");
        let (release, released) = mpsc::channel::<()>();
        let blocked = pool.run(move || Ok(released.recv()));
        while pool.0.state.lock().idle > 0 {
            std::thread::yield_now();
        }
        let queued = pool.run(|| Ok(()));
        pool.close();
        assert!(finish(queued).is_err());
        release.send(()).unwrap();
        assert_eq!(finish(blocked).unwrap(), Ok(()));
        while Arc::strong_count(&pool.0) > 1 {
            std::thread::yield_now();
        }
    }

    #[test]
    fn a_panic_in_a_call_becomes_its_error() {
        let pool = Pool::new(c"pool");
        let error = finish(pool.run::<()>(|| panic!("on purpose"))).unwrap_err();
        assert_eq!(error.to_string(), "the call panicked");
        pool.close();
    }
}
