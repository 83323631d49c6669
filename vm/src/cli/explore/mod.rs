//! `--explore`: simulated runs from a series of seeds, up to the lowest that fails.

mod explanation;
mod progress;
mod replay;
mod shrink;

use std::io;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kl_vm::tooling::{Entry, NetworkMode, Options, RunResult, SimulationOptions, Simulator};
use parking_lot::Mutex;

use self::progress::ProgressLine;
pub(crate) use self::replay::Replay;
use crate::arguments::Running;
use crate::load::run_to_end;
use crate::recording::Recording;
use crate::repeated_input::RepeatedIo;
use crate::report::say;

/// A series of seeds for one `main` or one test. With `--seed` alone it has only one.
pub(crate) struct Search<'a> {
    pub(crate) entry: Entry<'a>,
    pub(crate) arguments: &'a [String],
    pub(crate) running: &'a Running,
    pub(crate) io: &'a RepeatedIo,
    pub(crate) replay: Arc<Replay>,
}

/// The run of one seed.
pub(crate) struct Trial {
    seed: u64,
    pub(crate) result: RunResult,
    pub(crate) output: Recording,
}

/// What the threads of a search share. Seeds are known by their position in the series.
struct Series {
    next: u64,
    /// No seed from here on is needed, since this is the end of the series or an earlier seed has failed.
    end: u64,
    finished: u64,
    /// The runs that are under way, each with the limit by which it can be stopped.
    under_way: Vec<(u64, Arc<AtomicU64>)>,
    /// The trial just before `end`, once there is one.
    last: Option<Trial>,
    progress: ProgressLine,
}

impl Search<'_> {
    pub(crate) fn seed_count(&self) -> u64 {
        self.running.explore.map_or(1, u64::from)
    }

    /// Returns the trial of the lowest seed that fails, or else that of the last.
    pub(crate) fn run(&self) -> io::Result<Trial> {
        let (end, progress) = (self.seed_count(), ProgressLine::start());
        let series = Mutex::new(Series { next: 0, end, finished: 0, under_way: Vec::new(), last: None, progress });
        for outcome in Simulator::scope(self.threads(), |simulator| self.try_seeds(&series, simulator))? {
            outcome?;
        }
        Ok(series.into_inner().last.expect("a series has a last seed"))
    }

    fn has_outside_effects(&self) -> bool {
        self.entry.has_outside_effects(self.running.network() == NetworkMode::Real)
    }

    /// Runs that could meet through a file, a child or a socket go one after another.
    fn threads(&self) -> usize {
        if self.seed_count() == 1 || self.running.trace_fiber.is_some() || self.has_outside_effects() {
            return 1;
        }
        let cores = self.running.workers.or_else(|| std::thread::available_parallelism().ok());
        cores.map_or(1, NonZeroUsize::get).min(self.seed_count().try_into().unwrap_or(usize::MAX))
    }

    fn try_seeds(&self, series: &Mutex<Series>, simulator: &Simulator) -> io::Result<()> {
        let first = self.running.simulation().expect("a search is simulated");
        loop {
            let Some((position, limit)) = series.lock().begin() else { return Ok(()) };
            let options = SimulationOptions {
                seed: first.seed.wrapping_add(position),
                most_busy_ns: Some(limit),
                ..first.clone()
            };
            let trial = self.trial(options, simulator).inspect_err(|_| series.lock().end_at(0))?;
            series.lock().finish(position, trial, self.seed_count());
        }
    }

    fn trial(&self, simulation: SimulationOptions, simulator: &Simulator) -> io::Result<Trial> {
        let (seed, output, replay) = (simulation.seed, Recording::default(), self.replay.clone());
        let options = Options {
            simulation: Some(simulation),
            strict: self.running.strict,
            arguments: self.arguments.to_vec(),
            ..output.options(self.io)
        };
        let reveal = output.reveal(move || {
            say(format_args!("\nthat was seed {seed}; replay it with: {}", replay.command(seed, None)))
        });
        Ok(Trial { seed, result: run_to_end(self.entry, options, Some(reveal), Some(simulator))?, output })
    }
}

impl Series {
    fn begin(&mut self) -> Option<(u64, Arc<AtomicU64>)> {
        let begun = (self.next < self.end).then(|| (self.next, Arc::new(AtomicU64::new(u64::MAX))))?;
        self.next += 1;
        self.under_way.push(begun.clone());
        Some(begun)
    }

    fn finish(&mut self, position: u64, trial: Trial, count: u64) {
        self.under_way.retain(|&(other, _)| other != position);
        self.finished += 1;
        self.progress.show(format_args!("explored {} of {count} seeds", self.finished));
        if position < self.end && (trial.result.status != 0 || position + 1 == self.end) {
            self.end_at(position + 1);
            self.last = Some(trial);
        }
    }

    /// A run that is not needed is stopped, since it might never end.
    fn end_at(&mut self, end: u64) {
        self.end = end;
        for (_, limit) in self.under_way.iter().filter(|&&(position, _)| position >= end) {
            limit.store(0, Relaxed);
        }
    }
}
