//! One run of a program, from its first thread to its exit status. The calling thread serves as the monitor.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use super::flusher::flush_soon;
use super::latest::{self, Reveal};
use super::monitor::{Monitor, PERIOD};
use super::program::Program;
use super::shared::{ExitState, Setup, Shared};
use super::signals;
use super::simulation::{Injection, Simulation};
use super::slot::WorkerSlot;
use super::teardown::tear_down;
use super::threads::{Engine, Threads, run_engine};
use super::worker::Worker;
use crate::fiber::State;
use crate::io::{IoOptions, OutputError, Streams};
use crate::memory::StackSize;

#[derive(Default)]
pub struct Options {
    /// The most workers that make progress at once, if not one for each core. With 1 there is never another, and
    /// nothing depends on the clock but timers.
    pub workers: Option<NonZeroUsize>,
    /// Makes it a simulated run, on one worker.
    pub seed: Option<u64>,
    pub fault: Option<Injection>,
    /// Starts all workers at once, and moves tasks between them often.
    pub stress: bool,
    pub streams: Streams,
    pub io: IoOptions,
    /// What `os.args` returns.
    pub arguments: Vec<String>,
    pub timeline: Option<Box<dyn Write + Send>>,
    /// For streams that keep the output back, as those of a test or a search do.
    pub reveal: Option<Reveal>,
    /// Frees the tasks that are left at the end, for a process that goes on. The program's plain code must be able
    /// to unwind once the run is over.
    pub tear_down: bool,
}

pub struct RunResult {
    pub status: u8,
    pub stats: Vec<(&'static str, u64)>,
    /// Whether every task has been freed. If not, threads may have been left behind in plain code.
    pub complete: bool,
    /// The last switches of a simulated run that has failed.
    pub switches: String,
}

/// Runs `main` as task 1, and returns when the program has ended and its output is flushed.
pub fn run(engine: Arc<dyn Engine>, main: State, options: Options) -> RunResult {
    try_run(engine, main, options).unwrap_or_else(not_started)
}

/// Runs simulations on one thread. They need no monitor, and starting a thread takes longer than a small one.
pub struct Simulator(StackSize);

pub fn with_simulator<T: Send>(body: impl FnOnce(&Simulator) -> T + Send) -> T {
    let stack = StackSize::choose();
    let simulate = move || body(&Simulator(stack));
    thread::scope(|scope| match stack.thread().and_then(|thread| thread.spawn_scoped(scope, simulate)) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(error) => std::process::exit(not_started(error).status.into()),
    })
}

impl Simulator {
    /// As [`run`], for options with a seed. It must be called near the top of the body of [`with_simulator`].
    pub fn run(&self, engine: Arc<dyn Engine>, main: State, options: Options) -> RunResult {
        signals::listen();
        first_worker(engine.clone(), main, options).map_or_else(not_started, |mut worker| {
            let shared = worker.shared.clone();
            worker.stack_bytes = self.0.bytes();
            run_engine(&*engine, &mut worker);
            conclude(&shared, worker.simulation.take(), None)
        })
    }
}

fn not_started(error: io::Error) -> RunResult {
    _ = writeln!(io::stderr(), "error: cannot start the scheduler: {error}");
    RunResult { status: 1, stats: Vec::new(), complete: false, switches: String::new() }
}

fn first_worker(program: Arc<dyn Program>, main: State, options: Options) -> io::Result<Worker> {
    let is_simulated = options.seed.is_some();
    let is_ordered = is_simulated || options.workers == Some(NonZeroUsize::MIN);
    let shared = Shared::new(Setup {
        program,
        streams: options.streams,
        io: options.io,
        arguments: options.arguments,
        timeline: options.timeline,
        is_simulated,
        is_ordered,
        is_stressed: options.stress && !is_ordered,
        is_torn_down: options.tear_down,
    })?;
    latest::set(&shared, options.reveal);
    let mut worker = Worker::new(shared, 0);
    if let Some(seed) = options.seed {
        worker.simulate(seed, options.fault);
    }
    let site = main.layout().site;
    worker.spawn(main, site);
    Ok(worker)
}

fn try_run(engine: Arc<dyn Engine>, main: State, options: Options) -> io::Result<RunResult> {
    let workers = options.seed.map(|_| NonZeroUsize::MIN).or(options.workers);
    let first = first_worker(engine.clone(), main, options)?;
    let shared = first.shared.clone();
    let threads = Threads::start(engine, first)?;

    let limit = workers.or_else(|| thread::available_parallelism().ok()).map_or(1, usize::from).min(threads.most());
    if shared.is_stressed {
        (1..limit).for_each(|_| threads.add(&shared, limit));
    }
    monitor(&shared, &threads, limit);
    Ok(conclude(&shared, None, Some(threads)))
}

fn monitor(shared: &Arc<Shared>, threads: &Threads, limit: usize) {
    let mut monitor = Monitor::new(limit, threads.most());
    while shared.idle.pace_monitor(PERIOD) {
        // A run that ends within the first period is spared both threads.
        signals::listen();
        if shared.reporter.output.is_unflushed() {
            flush_soon(shared);
        }
        if monitor.look(shared) {
            threads.add(shared, limit);
        }
    }
}

fn conclude(shared: &Shared, simulation: Option<Box<Simulation>>, mut threads: Option<Threads>) -> RunResult {
    let mut wait_for_workers = || threads.take().is_none_or(Threads::wait);
    let have_all_ended = shared.exit_state() == Some(ExitState::Complete);
    // A worker may still be freeing the last task, and so reporting its failure.
    let mut complete = have_all_ended && wait_for_workers();

    shared.io.kill_children();
    shared.reporter.report_unhandled();
    let status = match (shared.reporter.output.seal(), shared.exit_state()) {
        (Err(OutputError::WriteFailed), _) => 1,
        (_, Some(ExitState::Abandoned { status })) => status,
        _ => shared.reporter.any_reported().into(),
    };
    let status = status.max((!shared.close_timeline()).into());
    let switches = simulation.filter(|_| status != 0).map(|each| each.switches.describe(&shared.reporter.locate));
    let stats = stats(shared);
    if !have_all_ended && shared.is_torn_down && wait_for_workers() {
        tear_down(shared);
        complete = true;
    }
    if complete && shared.is_torn_down {
        shared.io.close();
    }
    latest::stay_if_dying();
    RunResult { status, stats, complete, switches: switches.unwrap_or_default() }
}

fn stats(shared: &Shared) -> Vec<(&'static str, u64)> {
    let total = |count: fn(&WorkerSlot) -> u64| shared.slots().map(|slot| count(slot)).sum();
    vec![
        ("tasks", shared.spawned.0.load(Relaxed) as u64),
        ("pauses", total(|slot| slot.switches.get().saturating_sub(slot.other_stops.get()))),
        ("preemptions", total(|slot| slot.preemptions.get())),
        ("steals", total(|slot| slot.steals.get())),
        ("threads", total(|_| 1)),
    ]
}
