//! The threads that run a program's workers.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::memory::StackSize;
use crate::scheduler::shared::{ExitState, MAX_THREADS, Program, Shared};
use crate::scheduler::worker::{Dispatcher, Worker, WorkerOptions};

/// How long the end of a run waits for its workers. One that is still in a native after that is left behind.
const EXIT_TIMEOUT: Duration = Duration::from_secs(10);

pub trait Engine: Program {
    /// Runs each [`Worker::next_task`] up to a [`Worker::pause`] or a [`Worker::finish`], until there is none. This is
    /// called once on each worker's thread, near the top of its stack.
    fn work(&self, worker: &mut Worker);
}

/// The threads are detached, so that one which retires frees its stack at once.
pub(super) struct Threads {
    engine: Arc<dyn Engine>,
    stack: StackSize,
    /// Each thread holds a copy of this until it ends, and none sends. It is `None` once the threads have been waited for.
    alive: Option<mpsc::Sender<()>>,
    all_ended: mpsc::Receiver<()>,
}

impl Threads {
    pub(super) fn start(engine: Arc<dyn Engine>, first: Dispatcher, options: WorkerOptions) -> io::Result<Threads> {
        let (alive, all_ended) = mpsc::channel();
        let threads = Threads { engine, stack: StackSize::choose(), alive: Some(alive), all_ended };
        threads.start_thread(0, options, move || Some(first))?;
        Ok(threads)
    }

    /// Returns how many workers there can be at once.
    pub(super) fn most(&self) -> usize {
        self.stack.most_threads().min(MAX_THREADS)
    }

    /// If there is no slot left or the system refuses, the run goes on with the threads that it has.
    pub(super) fn add(&self, shared: &Arc<Shared>, limit: usize) {
        let index = shared.slots().take_while(|slot| !slot.is_vacant.load(Acquire)).count();
        let options = WorkerOptions { is_spare: index >= limit, ..WorkerOptions::default() };
        let (sender, receiver) = mpsc::channel();
        // The slot is taken only once the thread exists, and before the monitor looks again.
        if index < self.most() && self.start_thread(index as u8, options, move || receiver.recv().ok()).is_ok() {
            shared.bias.0.revoke();
            _ = sender.send(Dispatcher::new(shared.clone(), index as u8));
        }
    }

    /// Returns whether all the threads have ended. Only the first call waits.
    pub(super) fn wait(&mut self) -> bool {
        let timeout = if self.alive.take().is_some() { EXIT_TIMEOUT } else { Duration::ZERO };
        self.all_ended.recv_timeout(timeout) == Err(RecvTimeoutError::Disconnected)
    }

    fn start_thread(
        &self,
        index: u8,
        options: WorkerOptions,
        dispatcher: impl FnOnce() -> Option<Dispatcher> + Send + 'static,
    ) -> io::Result<()> {
        let engine = self.engine.clone();
        let alive = self.alive.clone();
        let options = WorkerOptions { stack_bytes: self.stack.bytes(), ..options };
        let thread = self.stack.thread()?.spawn(move || {
            if let Some(dispatcher) = dispatcher() {
                let run = EndOnPanic(dispatcher.shared().clone());
                run_engine(&*engine, &run.0, index, &mut Worker::new(dispatcher, options));
                run.0.slot(index).is_vacant.store(true, Release);
            }
            drop(engine);
            drop(alive);
        });
        thread.map(drop)
    }
}

/// Makes the calling thread the worker with this index, until that worker is done.
pub(super) fn run_engine(engine: &dyn Engine, shared: &Shared, index: u8, worker: &mut Worker) {
    shared.slot(index).label.while_own(|| shared.bias.0.run_as_owner(|| engine.work(worker)));
}

/// Without this guard, a bug in a worker would leave the run waiting for ever.
struct EndOnPanic(Arc<Shared>);

impl Drop for EndOnPanic {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.end(ExitState::Panicked);
        }
    }
}
