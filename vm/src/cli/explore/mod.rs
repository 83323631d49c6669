//! `--explore`: simulated runs from a series of seeds, up to the lowest that fails.

mod explanation;
mod progress;
mod replay;
mod shrink;
mod watcher;

use std::io;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kl_vm::tooling::{EntryPoint, NetworkMode, Options, RunResult, SimulationOptions, Simulator, WeakRun};
use parking_lot::Mutex;

use self::progress::ProgressLine;
pub(crate) use self::replay::Replay;
use self::watcher::watched;
use crate::arguments::Running;
use crate::load::{new_run, run_to_end};
use crate::recording::Recording;
use crate::repeated_input::RepeatedIo;
use crate::report::say;

/// A search says so when one seed has taken this long. Less would bother more scripts that are merely slow.
const SLOW_SEED: Duration = Duration::from_secs(5);

/// A series of seeds for one `main` or one test. With `--seed` alone it has only one.
pub(crate) struct Search<'a> {
    pub(crate) entry: EntryPoint<'a>,
    pub(crate) arguments: &'a [String],
    pub(crate) running: &'a Running,
    pub(crate) io: &'a RepeatedIo,
    pub(crate) replay: Arc<Replay>,
}

/// The run of one seed.
pub(crate) struct Trial {
    seed: u64,
    real_time: Duration,
    pub(crate) result: RunResult,
    pub(crate) output: Recording,
}

/// What the threads of a search share. Seeds are known by their position in the series.
struct Series {
    next: u64,
    /// No seed from here on is needed, since this is the end of the series or an earlier seed has failed.
    end: u64,
    finished: u64,
    under_way: Vec<UnderWay>,
    has_warned: bool,
    /// The trial just before `end`, once there is one.
    last: Option<Trial>,
    progress: ProgressLine,
}

struct UnderWay {
    position: u64,
    run: WeakRun,
    start: Instant,
}

impl Search<'_> {
    pub(crate) fn seed_count(&self) -> u64 {
        self.running.explore.map_or(1, u64::from)
    }

    /// Returns the trial of the lowest seed that fails, or else that of the last.
    pub(crate) fn run(&self) -> io::Result<Trial> {
        let (end, progress) = (self.seed_count(), ProgressLine::start());
        let series = Mutex::new(Series {
            next: 0,
            end,
            finished: 0,
            under_way: Vec::new(),
            has_warned: false,
            last: None,
            progress,
        });
        let search = || Simulator::scope(self.threads(), |simulator| self.try_seeds(&series, simulator));
        for outcome in if end > 1 { watched(|| self.warn_if_slow(&mut series.lock()), search) } else { search() }? {
            outcome?;
        }
        Ok(series.into_inner().last.expect("a series has a last seed"))
    }

    /// A hang that no check can prove, as beside a task that might end it, would otherwise look like a long search.
    fn warn_if_slow(&self, series: &mut Series) {
        let Some(slow) = series.under_way.first().filter(|it| !series.has_warned && it.start.elapsed() > SLOW_SEED)
        else {
            return;
        };
        let seed = self.running.simulation().map_or(0, |first| first.seed).wrapping_add(slow.position);
        series.has_warned = true;
        series.progress.clear();
        say(format_args!("warning: seed {seed} has run for {SLOW_SEED:?}, and may never end; Ctrl-\\ lists its tasks"));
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
            let Some(position) = series.lock().take_next() else { return Ok(()) };
            let options = SimulationOptions { seed: first.seed.wrapping_add(position), ..first.clone() };
            let trial = self.trial(options, simulator, |run| series.lock().begin(position, run));
            let trial = trial.inspect_err(|_| series.lock().end_at(0))?;
            series.lock().finish(position, trial, self.seed_count());
        }
    }

    /// `watch` is given the run before it starts.
    fn trial(
        &self,
        simulation: SimulationOptions,
        simulator: &Simulator,
        watch: impl FnOnce(WeakRun),
    ) -> io::Result<Trial> {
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
        let (start, run) = (Instant::now(), new_run(self.entry, options, Some(reveal))?);
        watch(run.handle().downgrade());
        let result = run_to_end(run, Some(simulator))?;
        Ok(Trial { seed, real_time: start.elapsed(), result, output })
    }
}

impl Series {
    fn take_next(&mut self) -> Option<u64> {
        let position = (self.next < self.end).then_some(self.next)?;
        self.next += 1;
        Some(position)
    }

    fn begin(&mut self, position: u64, run: WeakRun) {
        self.under_way.push(UnderWay { position, run, start: Instant::now() });
        self.end_at(self.end);
    }

    fn finish(&mut self, position: u64, trial: Trial, count: u64) {
        self.under_way.retain(|other| other.position != position);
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
        for run in self.under_way.iter().filter(|it| it.position >= end).filter_map(|it| it.run.upgrade()) {
            run.stop();
        }
    }
}
