//! Runs simulations one after another on one thread. They need no monitor, and starting a thread takes longer than a small
//! simulation does.

use std::{io, thread};

use super::threads::run_engine;
use super::{Run, RunResult, conclude, release};
use crate::choices::Choice;
use crate::memory::StackSize;
use crate::scheduler::worker::{Worker, WorkerOptions};

/// Proof that the calling thread has the stack of a worker.
pub struct Simulator(StackSize);

/// What it takes to repeat, shrink and explain a simulated run.
#[derive(Default)]
pub struct SimulationResult {
    /// The choices that were not plain, unless there were too many to keep.
    pub choices: Option<Vec<Choice>>,
    /// Some of the switches that a replay could have made.
    pub passed_up: Vec<Choice>,
    /// How many of the choices that a replay was given have not come up.
    pub unused_choices: usize,
    /// For how long tasks were busy, on the run's clock.
    pub busy_ns: u64,
    /// This is equal for runs that fail at the same places.
    pub likeness: u64,
    /// How the run came to fail, if that was asked for.
    pub story: String,
}

impl Simulator {
    /// Calls `body` on each of up to `count` threads at once. It is an error only if there can be no thread at all.
    pub fn scope<T: Send>(count: usize, body: impl Fn(&Simulator) -> T + Sync) -> io::Result<Vec<T>> {
        let stack = StackSize::choose();
        thread::scope(|scope| {
            let start = || stack.thread()?.spawn_scoped(scope, || body(&Simulator(stack)));
            let mut threads = vec![start()?];
            threads.extend((1..count.min(stack.most_threads())).map_while(|_| start().ok()));
            Ok(threads
                .into_iter()
                .map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect())
        })
    }
}

impl Run {
    /// Runs a simulation to its end on the simulator's thread. This must be called near the top of that thread's stack.
    pub fn simulate(self, simulator: &Simulator) -> RunResult {
        let shared = self.first_worker.shared().clone();
        shared.listen_for_signals();
        let simulation = self.first_options.simulation.as_ref().expect("the run is simulated");
        let (is_replay, telling) = (simulation.choices.is_some(), simulation.story);
        let options = WorkerOptions { stack_bytes: simulator.0.bytes(), ..self.first_options };
        let mut worker = Worker::new(self.first_worker, options);
        run_engine(&*self.engine, &shared, 0, &mut worker);
        let mut result = conclude(&shared);
        result.simulation = SimulationResult {
            choices: shared.simulation().choices.take_made(),
            passed_up: shared.simulation().choices.take_passed_up(),
            busy_ns: worker.busy_ns(),
            likeness: shared.reporter.verdict().map_or(0, |verdict| verdict.likeness),
            story: telling
                .and_then(|telling| shared.with_story(|story| story.tell(&shared.reporter, is_replay, telling)))
                .unwrap_or_default(),
            ..result.simulation
        };
        drop(worker);
        result.is_complete = release(&shared, || true);
        result
    }
}
