//! One run of a program, from its first thread to its exit status. The calling thread serves as the monitor.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use super::flusher::Flusher;
use super::monitor::{Monitor, PERIOD};
use super::seat::Seat;
use super::shared::{Finale, MAX_THREADS, Shared};
use super::signals::{self, Reveal};
use super::simulation::{Fault, Simulation};
use super::worker::Worker;
use crate::failure::Site;
use crate::fiber::State;
use crate::io::{Broken, Clock, Input, Streams};
use crate::report::Frame;

/// The native stack of every worker. It is address space, of which only the part in use takes memory; it must hold
/// the deepest recursion that scripts are promised.
pub const STACK_BYTES: usize = 144 << 20;

/// The status of a Rust program that panics.
const PANICKED: u8 = 101;

pub trait Engine: Sync {
    /// Called once on each worker's thread, near the top of its stack. It runs each [`Worker::next_task`] up to a
    /// [`Worker::pause`] or a [`Worker::finish`], until there is none.
    fn work(&self, worker: &mut Worker);

    /// The frames at a site, innermost first: several if calls were inlined. Any thread may ask, at any time.
    fn frames(&self, site: Site) -> Vec<Frame>;
}

#[derive(Default)]
pub struct Options {
    /// The most workers that make progress at once, if not one for each core. With 1 there is never another.
    pub workers: Option<NonZeroUsize>,
    /// Makes it a simulated run, on one worker.
    pub seed: Option<u64>,
    pub fault: Option<Fault>,
    pub streams: Streams,
    pub input: Input,
    pub timeline: Option<Box<dyn Write + Send>>,
    /// For streams that keep the output back, as those of a test or a search do.
    pub reveal: Option<Reveal>,
}

pub struct Outcome {
    pub status: u8,
    pub stats: Vec<(&'static str, u64)>,
    /// Whether every task ended and was freed. If not, threads may have been left behind in plain code.
    pub complete: bool,
    /// The last switches of a simulated run that has failed.
    pub switches: String,
}

/// Runs `main` as task 1, and returns when the program has ended and its output is flushed.
pub fn run(engine: &'static dyn Engine, main: State, options: Options) -> Outcome {
    try_run(engine, main, options).unwrap_or_else(not_started)
}

/// Runs simulations on the calling thread. They need no monitor, and starting a thread takes longer than a small one.
pub struct Simulator(());

pub fn with_simulator<T>(body: impl FnOnce(&Simulator) -> T) -> T {
    stacker::grow(STACK_BYTES, || body(&Simulator(())))
}

impl Simulator {
    /// As [`run`], for options with a seed. It must be called near the top of the body of [`with_simulator`].
    pub fn run(&self, engine: &'static dyn Engine, main: State, options: Options) -> Outcome {
        signals::listen();
        first_worker(engine, main, options).map_or_else(not_started, |mut worker| {
            let shared = worker.shared.clone();
            shared.solo.0.perform(|| engine.work(&mut worker));
            conclude(&shared, worker.simulation.as_deref())
        })
    }
}

fn not_started(error: io::Error) -> Outcome {
    eprintln!("error: cannot start the scheduler: {error}");
    Outcome { status: 1, stats: Vec::new(), complete: false, switches: String::new() }
}

fn first_worker(engine: &'static dyn Engine, main: State, options: Options) -> io::Result<Worker> {
    let (locate, clock) = (Box::new(|site| engine.frames(site)), Clock::start(options.seed.is_some()));
    let mut worker = Worker::new(Shared::new(options.streams, options.input, locate, clock, options.timeline)?, 0);
    signals::answer_for(&worker.shared, options.reveal);
    options.seed.into_iter().for_each(|seed| worker.simulate(seed, options.fault));
    let site = main.layout().site;
    worker.spawn(main, site);
    Ok(worker)
}

fn try_run(engine: &'static dyn Engine, main: State, options: Options) -> io::Result<Outcome> {
    let workers = options.seed.map(|_| NonZeroUsize::MIN).or(options.workers);
    let first = first_worker(engine, main, options)?;
    let (shared, solo) = (first.shared.clone(), first.shared.clone());
    let mut threads = vec![start_thread(move || solo.solo.0.perform(|| work(engine, first)))?];

    let workers = workers.or_else(|| thread::available_parallelism().ok()).map_or(1, usize::from);
    let mut monitor = Monitor::new(workers.min(MAX_THREADS));
    let mut flusher = Flusher::default();
    while shared.idle.pace_monitor(PERIOD) {
        // A run that ends within the first period is spared the thread.
        signals::listen();
        if shared.reporter.output.is_unflushed() {
            flusher.flush_soon(&shared);
        }
        if monitor.look(&shared) && threads.len() < MAX_THREADS {
            // If the system refuses, the run goes on with the threads that it has.
            threads.extend(add_worker(engine, &shared, threads.len() as u8).ok());
        }
    }

    if shared.finale() == Some(Finale::Complete) {
        threads.into_iter().for_each(|thread| _ = thread.join());
    }
    Ok(conclude(&shared, None))
}

fn conclude(shared: &Shared, simulation: Option<&Simulation>) -> Outcome {
    shared.outside.children.kill_all();
    shared.reporter.settle();
    let status = match (shared.reporter.output.seal(), shared.finale()) {
        (Err(Broken::Fault), _) => 1,
        (_, Some(Finale::Abandoned { status })) => status,
        _ => shared.reporter.any_reported().into(),
    };
    let status = status.max((!shared.close_timeline()).into());
    let switches = simulation.filter(|_| status != 0).map(|each| each.switches.describe(&shared.reporter.locate));
    let complete = shared.finale() == Some(Finale::Complete);
    signals::stay_if_dying();
    Outcome { status, stats: stats(shared), complete, switches: switches.unwrap_or_default() }
}

fn start_thread(body: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    thread::Builder::new().name("worker".into()).stack_size(STACK_BYTES).spawn(body)
}

/// The seat is taken only once the thread exists, and before the monitor looks again.
fn add_worker(engine: &'static dyn Engine, shared: &Arc<Shared>, index: u8) -> io::Result<JoinHandle<()>> {
    let (sender, seated) = mpsc::channel();
    let thread = start_thread(move || seated.iter().take(1).for_each(|worker| work(engine, worker)))?;
    shared.solo.0.end();
    _ = sender.send(Worker::new(shared.clone(), index));
    Ok(thread)
}

fn work(engine: &dyn Engine, mut worker: Worker) {
    /// Without it, a bug in a worker would leave the run waiting for ever.
    struct EndOnPanic(Arc<Shared>);
    impl Drop for EndOnPanic {
        fn drop(&mut self) {
            if thread::panicking() {
                self.0.end(Finale::Abandoned { status: PANICKED }, || {});
            }
        }
    }
    let _guard = EndOnPanic(worker.shared.clone());
    engine.work(&mut worker);
}

fn stats(shared: &Shared) -> Vec<(&'static str, u64)> {
    let total = |count: fn(&Seat) -> u64| shared.seats().map(|seat| count(seat)).sum();
    vec![
        ("tasks", shared.spawned.0.load(Relaxed) as u64),
        ("pauses", total(|seat| seat.switches.get().saturating_sub(seat.other_stops.get()))),
        ("preemptions", total(|seat| seat.preemptions.get())),
        ("steals", total(|seat| seat.steals.get())),
        ("threads", total(|_| 1)),
    ]
}
