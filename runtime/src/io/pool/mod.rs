//! A run's threads for the calls that can only block. A thread starts when it is needed, and ends when it is not.
//!
//! These threads are not workers, so a call must hold no script value.

mod job;
mod offer;
mod runners;
mod simulation;

use std::collections::VecDeque;
use std::ffi::CStr;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

pub(super) use self::job::Job;
use self::job::{Work, detached};
use self::runners::{Runner, Runners};
pub(super) use self::simulation::CountedCalls;
use self::simulation::{SimulatedCalls, make_now};
use super::errors;
use crate::memory::HELPER_STACK_BYTES;
use crate::sync::HandOffSpin;
use crate::sys::{JoinHandle, cores, mapping_limit, start_thread};

/// More threads let more slow calls overlap, such as look-ups of names, and cost a stack each.
const MAX_THREADS: usize = 128;

/// How long a thread waits for more work: starting threads again against keeping their stacks.
const KEEP_ALIVE: Duration = Duration::from_secs(10);

/// How long [`Pool::close`] waits for calls in progress. A call such as a read of a terminal may never return, and each
/// run of a long series may leave one behind, so this is about what starting the call's thread has cost.
const CALL_TIMEOUT: Duration = Duration::from_micros(200);

/// How long [`Pool::close`] waits for idle threads, which only have to be scheduled in order to end.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);

struct Queued {
    work: Work,
    is_file_call: bool,
}

/// A handle to a pool. Creating a pool makes no system call.
#[derive(Clone)]
pub(crate) struct Pool(Arc<Inner>);

struct Inner {
    thread_name: &'static CStr,
    stack_bytes: usize,
    state: Mutex<State>,
    work_added: Condvar,
    thread_ended: Condvar,
    /// Whether the queue holds a call, for a runner to spin on.
    has_work: AtomicBool,
    /// Whether the runners are about to finish a call, for a worker to spin on.
    expects_result: AtomicBool,
    /// Whether a worker takes up offers, and a monitor looks for stalls. Otherwise a file call is like any other.
    is_supervised: AtomicBool,
    offer: Mutex<Option<Work>>,
    /// Whether there is an offer. It changes under that lock.
    has_offer: AtomicBool,
    simulation: OnceLock<SimulatedCalls>,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Queued>,
    runners: Runners,
    /// Only one runner spins at a time, and it holds this meanwhile.
    spin: Option<HandOffSpin>,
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
            state: Mutex::new(State { spin: Some(HandOffSpin::default()), ..State::default() }),
            work_added: Condvar::new(),
            thread_ended: Condvar::new(),
            has_work: AtomicBool::new(false),
            expects_result: AtomicBool::new(false),
            is_supervised: AtomicBool::new(false),
            offer: Mutex::default(),
            has_offer: AtomicBool::new(false),
            simulation: OnceLock::new(),
        };
        Pool(Arc::new(inner))
    }

    pub(super) fn with_one_thread(thread_name: &'static CStr) -> Pool {
        let pool = Pool::new(thread_name);
        pool.0.state.lock().max_threads = Some(1);
        pool
    }

    /// Returns a pool without threads, for calls that end without any task's help.
    pub(super) fn immediate(name: &'static CStr) -> Pool {
        let pool = Pool::new(name);
        pool.0.simulation.get_or_init(|| SimulatedCalls::Immediate);
        pool
    }

    /// This must come before the first call.
    pub(super) fn count_calls_in(&self, calls: &Arc<CountedCalls>) {
        self.0.simulation.get_or_init(|| SimulatedCalls::Counted(calls.clone()));
    }

    /// Queues a call at once, whether or not the job is polled.
    pub(super) fn run<T: Send + 'static>(&self, call: impl FnOnce() -> io::Result<T> + Send + 'static) -> Job<T> {
        let (job, work) = Job::new(call);
        if let Some(SimulatedCalls::Counted(calls)) = self.0.simulation.get() {
            let (work, pending) = calls.add(work);
            job.finish_with_result(pending);
            self.enqueue(Queued { work, is_file_call: false });
        } else {
            self.submit(Queued { work, is_file_call: false });
        }
        job
    }

    /// Makes a long file call, which can test whether its future has been dropped.
    pub(super) async fn run_cancellable<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Cancellation) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let waiter = Arc::new(());
        let cancellation = Cancellation(Arc::downgrade(&waiter));
        self.offer(move || call(&cancellation)).await
    }

    /// Queues a call that nobody waits for. If no thread can make it, it is made elsewhere with the reason.
    pub(super) fn run_detached(&self, call: impl FnOnce(io::Result<()>) + Send + 'static) {
        self.submit(Queued { work: detached(call), is_file_call: false });
    }

    /// Sleeps in a call that waits for another. That one may be in the queue, so a further thread may start meanwhile.
    pub(super) fn sleep(&self, time: Duration) {
        let mut state = self.0.state.lock();
        state.sleeping += 1;
        self.serve_queue(state);
        std::thread::sleep(time);
        self.0.state.lock().sleeping -= 1;
    }

    /// Returns once no call is queued or under way, or after as long as a file call should take.
    pub(super) fn wait_until_idle(&self) {
        const MOST_WAITS: usize = 500;
        let is_busy = |state: &State| !state.queue.is_empty() || state.idle < state.threads;
        for _ in (0..MOST_WAITS).take_while(|_| is_busy(&self.0.state.lock())) {
            std::thread::sleep(Duration::from_micros(100));
        }
    }

    pub(super) fn sleeping_threads(&self) -> usize {
        self.0.state.lock().sleeping
    }

    /// Fails the queued calls and all later ones, and joins the threads. A thread that is still in a call after
    /// [`CALL_TIMEOUT`] is left to end when that call returns.
    pub(super) fn close(&self) {
        if let Some(work) = self.replace_offer(None) {
            fail(work, closed());
        }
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
        for call in queued {
            fail(call.work, closed());
        }
    }

    fn submit(&self, call: Queued) {
        match self.0.simulation.get() {
            None => self.enqueue(call),
            Some(SimulatedCalls::Immediate) => make_now(call.work),
            Some(SimulatedCalls::Counted(calls)) => self.enqueue(Queued { work: calls.add(call.work).0, ..call }),
        }
    }

    fn enqueue(&self, call: Queued) {
        let mut state = self.0.state.lock();
        if state.is_closed {
            drop(state);
            return fail(call.work, closed());
        }
        let may_share = call.is_file_call && state.runners.are_shared();
        state.queue.push_back(call);
        self.0.has_work.store(true, Relaxed);
        let queued = state.queue.len();
        let must_wake = !may_share || state.runners.admit(queued, cores);
        self.0.expects_result.store(may_share && state.runners.may_spin(cores), Relaxed);
        if must_wake {
            self.serve_queue(state);
        }
    }

    /// Wakes or starts a thread for each queued call.
    fn serve_each(&self, state: MutexGuard<'_, State>) {
        let queued = state.queue.len().min(MAX_THREADS);
        drop(state);
        for _ in 0..queued {
            self.serve_queue(self.0.state.lock());
        }
    }

    /// Wakes a thread for the queued calls, and starts one if too few are idle.
    fn serve_queue(&self, mut state: MutexGuard<'_, State>) {
        if state.queue.is_empty() {
            return;
        }
        if state.queue.len() >= state.idle {
            state.all_needed_at = Some(Instant::now());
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
        let pool = self.clone();
        let Err(error) = start_thread(self.0.thread_name, self.0.stack_bytes, move |handle| pool.serve(handle)) else {
            return;
        };
        let mut state = self.0.state.lock();
        state.remove_idle_thread();
        let stranded = if state.threads == 0 { std::mem::take(&mut state.queue) } else { VecDeque::new() };
        let left = state.queue.len();
        state.runners.note_look(left);
        drop(state);
        for call in stranded {
            fail(call.work, errors::with_code("other", &error));
        }
    }

    /// Runs one thread of the pool.
    fn serve(&self, handle: JoinHandle) {
        let mut state = self.0.state.lock();
        let mut role = None;
        loop {
            let next = state.queue.pop_front();
            let left = state.queue.len();
            self.0.has_work.store(left > 0, Relaxed);
            state.runners.note_look(left);
            if let Some(call) = next {
                self.make(call, &mut state, &mut role);
                continue;
            }
            self.0.expects_result.store(false, Relaxed);
            if role.is_some() && self.spin_for_work(&mut state) {
                continue;
            }
            state.runners.leave(&mut role);
            if state.is_closed || state.has_surplus_threads() {
                break;
            }
            let timed_out = self.0.work_added.wait_for(&mut state, KEEP_ALIVE).timed_out();
            if timed_out && state.queue.is_empty() {
                break;
            }
        }
        state.remove_idle_thread();
        if state.is_closed {
            state.ended.push(handle);
            self.0.thread_ended.notify_one();
        }
    }

    fn make(&self, call: Queued, state: &mut MutexGuard<'_, State>, role: &mut Option<Runner>) {
        if call.is_file_call {
            state.runners.join(role);
        } else {
            state.runners.leave(role);
        }
        state.idle -= 1;
        let (waker, time) = MutexGuard::unlocked(state, || {
            let start = Instant::now();
            ((call.work)(Ok(())), start.elapsed())
        });
        // The thread is idle before the task goes on, so a series of calls needs only this thread.
        state.idle += 1;
        let must_spread = call.is_file_call && state.runners.note_call(time);
        MutexGuard::unlocked(state, || {
            if let Some(waker) = waker {
                waker.wake();
            }
            if must_spread {
                self.serve_each(self.0.state.lock());
            }
        });
    }

    /// Returns whether a call has been queued.
    fn spin_for_work(&self, state: &mut MutexGuard<'_, State>) -> bool {
        if state.runners.may_spin(cores)
            && let Some(mut spin) = state.spin.take()
        {
            MutexGuard::unlocked(state, || spin.until(|| self.0.has_work.load(Relaxed)));
            state.spin = Some(spin);
        }
        !state.queue.is_empty()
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

fn fail(work: Work, error: io::Error) {
    if let Some(waker) = work(Err(error)) {
        waker.wake();
    }
}

fn closed() -> io::Error {
    errors::closed("the program is ending")
}

#[cfg(test)]
mod tests {
    use std::pin::Pin;
    use std::sync::{Barrier, mpsc};
    use std::task::{Context, Poll, Waker};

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
    fn a_file_call_behind_a_blocked_one_gets_a_thread_of_its_own() {
        let pool = Pool::new(c"pool");
        pool.supervise();
        let barrier = Arc::new(Barrier::new(20));
        let jobs = [(); 20].map(|()| barrier.clone()).map(|barrier| pool.offer(move || Ok(barrier.wait())));
        pool.queue_offer();
        while pool.may_stall() {
            pool.relieve_stall();
            std::thread::yield_now();
        }
        for job in jobs {
            finish(job).unwrap();
        }
        pool.close();
    }

    #[test]
    fn an_offer_that_is_taken_needs_no_thread() {
        let pool = Pool::new(c"pool");
        pool.supervise();
        let job = pool.offer(|| Ok(std::thread::current().id()));
        pool.take_offer().unwrap().make();
        assert_eq!(finish(job).unwrap(), std::thread::current().id());
        assert_eq!(pool.0.state.lock().threads, 0);
    }

    #[test]
    fn a_panic_in_a_call_becomes_its_error() {
        let pool = Pool::new(c"pool");
        let error = finish(pool.run::<()>(|| panic!("on purpose"))).unwrap_err();
        assert_eq!(error.to_string(), "the call panicked");
        pool.close();
    }
}
