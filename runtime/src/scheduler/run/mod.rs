//! One run of a program, from its first thread to its exit status.

mod committer;
mod durable;
mod handle;
mod monitor;
mod remote_mailbox;
mod simulator;
mod threads;

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use self::durable::Pacer;
pub use self::durable::{Durability, StartError};
pub use self::handle::{PendingCall, RunHandle, WeakRun};
use self::monitor::{Monitor, PERIOD};
pub use self::remote_mailbox::RemoteMailbox;
pub use self::simulator::{SimulationResult, Simulator};
pub use self::threads::Engine;
use self::threads::Threads;
use super::shared::flusher::{flush_soon, flush_up_to};
use super::shared::slot::{Counter, Counters};
use super::shared::{DurableSetup, ExitState, Mode, Process, Setup, Shared, SharedSimulation};
use super::worker::{Dispatcher, SimulationOptions, WorkerOptions};
use crate::failure::Failure;
use crate::fiber::State;
use crate::io::{IoOptions, OutputError, Streams};
use crate::sync::Access;
use crate::value::{ConstantSlots, Handle};

#[derive(Default)]
pub struct Options {
    /// The most workers that make progress at once, if not one for each core. With 1 there is never another, and
    /// nothing depends on the clock but timers.
    pub workers: Option<NonZeroUsize>,
    pub simulation: Option<SimulationOptions>,
    /// A task that is stuck ends the run as a deadlock does, unless it is in the background.
    pub strict: bool,
    /// Starts all workers at once, and moves tasks between them often.
    pub stress: bool,
    /// Stops a durable run at a checkpoint after this many turns, as a signal would, so that a test can choose the pause.
    pub stop_after: Option<u64>,
    pub streams: Streams,
    pub io: IoOptions,
    /// What `os.args` returns.
    pub arguments: Vec<String>,
    /// What `os.script_path` returns, if that is not the path of the script's first file.
    pub script_path: Option<PathBuf>,
    pub timeline: Option<Box<dyn Write + Send>>,
    pub process: Option<Arc<dyn Process>>,
    /// Frees the tasks that are left at the end, for a process that goes on. The program's plain code must be able
    /// to unwind once the run is over.
    pub tear_down: bool,
}

pub struct RunResult {
    pub exit_state: ExitState,
    pub status: u8,
    pub stats: Vec<(&'static str, u64)>,
    /// Whether every task has been freed. If not, threads may have been left behind in plain code.
    pub is_complete: bool,
    /// Only a run on a [`Simulator`] has more of this than its unused choices.
    pub simulation: SimulationResult,
    /// Whether a durable run has failed, and has left a checkpoint to go on from.
    pub can_be_resumed: bool,
    /// Why the timeline could not be written.
    pub timeline_error: Option<io::Error>,
}

/// A run that has its poller and its streams, and no thread yet.
pub struct Run {
    first_worker: Dispatcher,
    first_options: WorkerOptions,
    workers: Option<NonZeroUsize>,
    engine: Arc<dyn Engine>,
}

/// A run whose first worker is at work. Some thread must be its monitor, by calling [`StartedRun::monitor`].
pub struct StartedRun {
    threads: Threads,
    workers: Option<NonZeroUsize>,
    shared: Arc<Shared>,
}

impl Run {
    /// `main` becomes task 1. Without it the run is a host's, and lasts until [`RunHandle::finish`] or [`RunHandle::stop`].
    pub fn new(engine: Arc<dyn Engine>, main: Option<State>, options: Options) -> io::Result<Run> {
        Run::with(engine, main, options, None)
    }

    fn with(
        engine: Arc<dyn Engine>,
        main: Option<State>,
        options: Options,
        durable: Option<DurableSetup>,
    ) -> io::Result<Run> {
        let Options {
            workers,
            simulation,
            strict,
            stress,
            stop_after,
            streams,
            io,
            arguments,
            script_path,
            timeline,
            process,
            tear_down,
        } = options;
        let workers = if simulation.is_some() { Some(NonZeroUsize::MIN) } else { workers };
        let is_ordered = workers == Some(NonZeroUsize::MIN);
        let mode = Mode {
            is_simulated: simulation.is_some(),
            is_ordered,
            is_stressed: stress && !is_ordered,
            // A simulated crash frees the tasks too.
            is_torn_down: tear_down || (simulation.is_some() && durable.is_some()),
            is_hosted: main.is_none() && durable.is_none(),
            network: simulation.as_ref().map(|simulation| simulation.network).unwrap_or_default(),
            is_strict: strict,
            stop_after,
        };
        let shared_simulation =
            simulation.as_ref().map(|it| SharedSimulation::new(it.seed, it.choices.as_deref(), it.story.is_some()));
        let setup = Setup {
            program: engine.clone(),
            process,
            mode,
            streams,
            io,
            arguments,
            script_path,
            timeline,
            simulation: shared_simulation,
            durable,
        };
        let shared = Shared::new(setup)?;
        if let (Some(simulation), Some(_)) = (&shared.simulation, &shared.durable) {
            simulation.choices.never_forget();
        }
        let first_worker = Dispatcher::new(shared, 0);
        if let Some(main) = main {
            let site = main.layout().site;
            first_worker.queue(first_worker.new_task(main, site, false), Access::Shared);
        }
        Ok(Run { first_worker, first_options: WorkerOptions { simulation, ..Default::default() }, workers, engine })
    }

    /// Returns the slots in which the run will keep its computed constants. They may be used again once it is over.
    pub fn constant_slots(&self) -> Option<Handle<ConstantSlots>> {
        self.first_worker.shared().constant_slots()
    }

    pub fn handle(&self) -> RunHandle {
        RunHandle::new(self.first_worker.shared().clone())
    }

    /// Has a host's run start with this task, and serve no request of the host unless the task returns. If the task
    /// fails, `on_failure` is called and then the run is stopped.
    pub fn initialise(&self, start: State, on_failure: impl FnOnce(Failure) + Send + 'static) {
        let shared = self.first_worker.shared();
        shared.host_queue.hold();
        let run = Arc::downgrade(shared);
        let site = start.layout().site;
        let task = self.first_worker.new_task(start, site, false);
        task.on_end(Box::new(move |outcome| {
            let Some(shared) = run.upgrade() else { return };
            match outcome {
                Ok(_) => shared.resume_host_requests(),
                Err(failure) => {
                    on_failure(failure);
                    shared.end(ExitState::Stopped);
                }
            }
        }));
        self.first_worker.queue(task, Access::Shared);
    }

    pub fn start(self) -> io::Result<StartedRun> {
        let shared = self.first_worker.shared().clone();
        let threads = Threads::start(self.engine, self.first_worker, self.first_options)?;
        if shared.mode.is_stressed {
            let limit = worker_limit(self.workers, &threads);
            for _ in 1..limit {
                threads.add(&shared, limit);
            }
        }
        Ok(StartedRun { threads, workers: self.workers, shared })
    }
}

impl StartedRun {
    /// Serves as the monitor until the run is over and its output is flushed, and then calls `on_end`. Returns once the
    /// run has been torn down, if that was asked for.
    pub fn monitor(self, on_end: impl FnOnce(&RunResult)) -> RunResult {
        let StartedRun { mut threads, workers, shared } = self;
        let (mut monitor, mut pacer) = (None, Pacer::default());
        let has_unsaved_work = || shared.durable.as_ref().is_some_and(|durable| durable.pacing.has_work());
        while shared.idle.pace_monitor(PERIOD, || shared.io.pool().may_stall() || has_unsaved_work()) {
            // A run that ends within the first period is spared the threads for signals and for output, and counting
            // the cores.
            let monitor = monitor.get_or_insert_with(|| Monitor::new(worker_limit(workers, &threads), threads.most()));
            shared.listen_for_signals();
            if shared.reporter.output.is_unflushed() {
                flush_soon(&shared);
            }
            shared.io.pool().relieve_stall();
            let is_moving = shared.durable.as_ref().is_none_or(|durable| pacer.tick(&shared, durable));
            if is_moving && monitor.tick(&shared) {
                threads.add(&shared, monitor.limit());
            }
        }
        if shared.exit_state() == Some(ExitState::Complete) {
            // A worker may still be freeing the last task, and so reporting its failure.
            threads.wait();
        }
        let mut result = conclude(&shared);
        on_end(&result);
        result.is_complete = release(&shared, || threads.wait());
        result
    }
}

/// Returns the most workers that make progress at once.
fn worker_limit(workers: Option<NonZeroUsize>, threads: &Threads) -> usize {
    let workers = workers.or_else(|| thread::available_parallelism().ok());
    workers.map_or(1, usize::from).min(threads.most())
}

/// Kills the children, writes the last of the files, of the output and of the timeline, and works out the status.
fn conclude(shared: &Arc<Shared>) -> RunResult {
    shared.io.kill_children();
    let has_lost_bytes = !shared.io.finish_writers();
    shared.reporter.report_unhandled();
    let can_be_resumed = shared.durable.as_ref().is_some_and(|durable| durable::conclude(shared, durable));
    let output = &shared.reporter.output;
    output.refuse_more();
    flush_up_to(shared, output.queued());
    let exit_state = match output.check() {
        Err(OutputError::WriteFailed) => ExitState::OutputFailed,
        _ if shared.durable.as_ref().is_some_and(|durable| durable.has_failed.load(Relaxed)) => ExitState::StoreFailed,
        _ => shared.exit_state().expect("the run is over"),
    };
    let timeline_error = RunHandle::new(shared.clone()).close_timeline().err();
    let status =
        exit_state.status(shared.reporter.any_reported()).max((has_lost_bytes || timeline_error.is_some()).into());
    let unused_choices = if shared.mode.is_simulated { shared.simulation().choices.unused() } else { 0 };
    RunResult {
        exit_state,
        status,
        stats: stats(shared),
        is_complete: false,
        can_be_resumed,
        simulation: SimulationResult { unused_choices, ..SimulationResult::default() },
        timeline_error,
    }
}

/// Tears the run down if that was asked for. Returns whether all of its tasks have been freed.
fn release(shared: &Shared, wait_for_workers: impl FnOnce() -> bool) -> bool {
    let may_be_freed = shared.mode.is_torn_down || shared.exit_state() == Some(ExitState::Complete);
    if !may_be_freed || !wait_for_workers() {
        return false;
    }
    if shared.mode.is_torn_down {
        shared.tear_down();
    } else {
        shared.free_constants();
    }
    true
}

fn stats(shared: &Shared) -> Vec<(&'static str, u64)> {
    let total =
        |counter: fn(&Counters) -> &Counter| -> u64 { shared.slots().map(|slot| counter(&slot.counters).get()).sum() };
    vec![
        ("tasks", shared.spawned.0.load(Relaxed) as u64),
        ("pauses", total(|each| &each.switches).saturating_sub(total(|each| &each.other_stops))),
        ("preemptions", total(|each| &each.preemptions)),
        ("steals", total(|each| &each.steals)),
        ("threads", shared.slots().count() as u64),
    ]
}
