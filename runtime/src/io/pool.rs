//! The threads that make the calls which can only block. They start when they are needed, and end when they are not.
//!
//! They are not workers, so what they are given must hold no script value.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::errors;
use crate::memory::{HELPER_STACK_BYTES, LabelSlot, TaskLabel, mapping_limit, start_helper_thread};

/// More let more slow calls overlap, such as look-ups of names, and cost a stack each.
const MAX_THREADS: usize = 128;

/// Under a limit on mappings, the stacks take at most an eighth of it.
static MOST_THREADS: LazyLock<usize> = LazyLock::new(|| {
    mapping_limit().map_or(MAX_THREADS, |limit| (limit / 8 / HELPER_STACK_BYTES).clamp(1, MAX_THREADS))
});

/// How long a thread waits for more work: starting threads again against keeping their stacks.
const KEEP_ALIVE: Duration = Duration::from_secs(10);

static POOL: Mutex<Pool> = Mutex::new(Pool { queue: VecDeque::new(), threads: 0, idle: 0, all_needed_at: None });
static WORK_CAME: Condvar = Condvar::new();

/// Work makes its call, unless it is given the reason why no thread can. It gives the waker of whoever waits for it.
type Work = Box<dyn FnOnce(io::Result<()>) -> Option<Waker> + Send>;

struct Pool {
    queue: VecDeque<Work>,
    /// This count and the next include the threads that are being started.
    threads: usize,
    /// Threads that are not in a call.
    idle: usize,
    /// When a call last left no thread to spare.
    all_needed_at: Option<Instant>,
}

impl Pool {
    /// A trickle of calls goes round all the threads, so none of them would ever wait for long enough to end.
    fn has_too_many_threads(&self) -> bool {
        self.idle > 1 && self.all_needed_at.is_some_and(|time| time.elapsed() > KEEP_ALIVE)
    }
}

/// The result of a call. If this is dropped, a call that has begun goes on to its end, and any other is never made.
pub(super) struct Job<T>(Arc<Mutex<JobState<T>>>);

struct JobState<T> {
    result: Option<io::Result<T>>,
    waker: Option<Waker>,
}

pub(super) fn blocking<T: Send + 'static>(call: impl FnOnce() -> io::Result<T> + Send + 'static) -> Job<T> {
    let job = Job(Arc::new(Mutex::new(JobState { result: None, waker: None })));
    let (state, label) = (Arc::downgrade(&job.0), TaskLabel::current());
    let work = move |thread: io::Result<()>| {
        let state = state.upgrade()?;
        let result = thread.and_then(|()| LabelSlot::new(label).while_own(call));
        let mut state = state.lock();
        state.result = Some(result);
        state.waker.take()
    };
    submit(Box::new(work));
    job
}

fn submit(work: Work) {
    let mut pool = POOL.lock();
    let needs_thread = pool.queue.len() >= pool.idle && pool.threads < *MOST_THREADS;
    if pool.queue.len() + 1 >= pool.idle {
        pool.all_needed_at = Some(Instant::now());
    }
    pool.queue.push_back(work);
    if needs_thread {
        pool.threads += 1;
        pool.idle += 1;
    }
    drop(pool);
    WORK_CAME.notify_one();
    if needs_thread && let Err(error) = start_helper_thread(c"pool", serve) {
        do_without_thread(&error);
    }
}

/// The queued work waits for the threads that there are, and fails if there are none.
fn do_without_thread(error: &io::Error) {
    let mut pool = POOL.lock();
    pool.threads -= 1;
    pool.idle -= 1;
    let stranded = if pool.threads == 0 { std::mem::take(&mut pool.queue) } else { VecDeque::new() };
    drop(pool);
    for work in stranded {
        if let Some(waker) = work(Err(errors::with_code("other", error))) {
            waker.wake();
        }
    }
}

fn serve() {
    let mut pool = POOL.lock();
    loop {
        if let Some(work) = pool.queue.pop_front() {
            pool.idle -= 1;
            let waker = MutexGuard::unlocked(&mut pool, || work(Ok(())));
            // The thread is free before the task goes on, so a series of calls needs only this one.
            pool.idle += 1;
            MutexGuard::unlocked(&mut pool, || waker.into_iter().for_each(Waker::wake));
        } else if pool.has_too_many_threads()
            || (WORK_CAME.wait_for(&mut pool, KEEP_ALIVE).timed_out() && pool.queue.is_empty())
        {
            (pool.threads, pool.idle) = (pool.threads - 1, pool.idle - 1);
            return;
        }
    }
}

impl<T> Future for Job<T> {
    type Output = io::Result<T>;

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<T>> {
        let mut state = self.0.lock();
        state.waker = Some(context.waker().clone());
        state.result.take().map_or(Poll::Pending, Poll::Ready)
    }
}
