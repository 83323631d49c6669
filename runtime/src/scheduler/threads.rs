//! The threads that run a program's workers.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::program::Program;
use super::shared::{ExitState, MAX_THREADS, Shared};
use super::worker::Worker;
use crate::memory::StackSize;

/// The status of a Rust program that panics.
const PANICKED: u8 = 101;

/// How long the end of a run waits for its workers. One that is still in a native after that is left behind.
const PATIENCE: Duration = Duration::from_secs(10);

pub trait Engine: Program {
    /// Called once on each worker's thread, near the top of its stack. It runs each [`Worker::next_task`] up to a
    /// [`Worker::pause`] or a [`Worker::finish`], until there is none.
    fn work(&self, worker: &mut Worker);
}

/// The threads are detached, so that one which retires gives its stack back at once.
pub(super) struct Threads {
    engine: Arc<dyn Engine>,
    stack: StackSize,
    /// Each thread holds a copy of the sender until it ends, and none sends.
    alive: (mpsc::Sender<()>, mpsc::Receiver<()>),
}

/// A worker on its way to the thread that will run it.
struct Newcomer(Worker);

// SAFETY: a worker that has yet to run a task holds no script value.
unsafe impl Send for Newcomer {}

impl Threads {
    pub(super) fn start(engine: Arc<dyn Engine>, first: Worker) -> io::Result<Threads> {
        let threads = Threads { engine, stack: StackSize::choose(), alive: mpsc::channel() };
        let first = Newcomer(first);
        threads.start_thread(move || Some(first))?;
        Ok(threads)
    }

    /// How many workers there can be at once.
    pub(super) fn most(&self) -> usize {
        self.stack.most_threads().min(MAX_THREADS)
    }

    /// If there is no seat left or the system refuses, the run goes on with the threads that it has.
    pub(super) fn add(&self, shared: &Arc<Shared>, limit: usize) {
        let index = shared.slots().take_while(|slot| !slot.is_vacant.load(Acquire)).count();
        let (sender, seated) = mpsc::channel();
        // The seat is taken only once the thread exists, and before the monitor looks again.
        if index < self.most() && self.start_thread(move || seated.recv().ok()).is_ok() {
            shared.bias.0.revoke();
            let mut worker = Worker::new(shared.clone(), index as u8);
            worker.is_spare = index >= limit;
            _ = sender.send(Newcomer(worker));
        }
    }

    /// Tells whether all the threads have ended.
    pub(super) fn wait(self) -> bool {
        let (sender, receiver) = self.alive;
        drop(sender);
        receiver.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Disconnected)
    }

    fn start_thread(&self, worker: impl FnOnce() -> Option<Newcomer> + Send + 'static) -> io::Result<()> {
        let (engine, alive, stack) = (self.engine.clone(), self.alive.0.clone(), self.stack);
        let thread = stack.thread()?.spawn(move || {
            if let Some(Newcomer(mut worker)) = worker() {
                worker.stack_bytes = stack.bytes();
                work(&*engine, worker);
            }
            drop(alive);
        });
        thread.map(drop)
    }
}

/// Has the calling thread be this worker until it is done.
pub(super) fn run_engine(engine: &dyn Engine, worker: &mut Worker) {
    let (shared, slot) = (worker.shared.clone(), worker.slot.clone());
    slot.label.while_own(|| shared.bias.0.run_as_owner(|| engine.work(worker)));
}

fn work(engine: &dyn Engine, mut worker: Worker) {
    /// Without it, a bug in a worker would leave the run waiting for ever.
    struct EndOnPanic(Arc<Shared>);
    impl Drop for EndOnPanic {
        fn drop(&mut self) {
            if thread::panicking() {
                self.0.end(ExitState::Abandoned { status: PANICKED }, || {});
            }
        }
    }
    let _guard = EndOnPanic(worker.shared.clone());
    run_engine(engine, &mut worker);
    worker.slot.is_vacant.store(true, Release);
}
