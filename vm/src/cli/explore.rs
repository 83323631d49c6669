//! `--explore`: simulated runs from one seed after another, up to the first that fails.

use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use kl_compiler::bytecode::FunctionId;
use kl_runtime::scheduler::{self, Options, RunResult};

use crate::cli::arguments::{EngineKind, Running};
use crate::cli::compile::say;
use crate::cli::load::Loaded;
use crate::cli::recording::Recording;
use crate::cli::repeated_input::RepeatedIo;

const FIRST_SEED: u64 = 1;

/// Showing progress more often would look smoother, and flicker in a search that ends at once.
const PROGRESS_PERIOD: Duration = Duration::from_millis(200);

pub(crate) struct Simulated {
    pub(crate) seed: u64,
    pub(crate) outcome: RunResult,
    pub(crate) output: Recording,
}

impl Simulated {
    /// For a run that failed.
    pub(crate) fn explain(&self, replay: &Replay) -> String {
        let Simulated { seed, outcome, .. } = self;
        format!("seed {seed} failed. Its last switches:\n{}replay it with: {}", outcome.switches, replay.command(*seed))
    }
}

/// Gives the run that failed, or else the last. With `--seed` alone there is only one.
pub(crate) fn explore(
    loaded: &Loaded,
    root: FunctionId,
    running: &Running,
    io: &RepeatedIo,
    replay: &Arc<Replay>,
) -> Simulated {
    let (first, count) = (running.seed.unwrap_or(FIRST_SEED), running.explore.map_or(1, u64::from));
    let mut progress = Progress::start(count);
    scheduler::with_simulator(|simulator| {
        let simulate = |tried: u64| {
            progress.show(tried);
            let (seed, output) = (first.wrapping_add(tried), Recording::default());
            let replay = replay.clone();
            let note = move || say(format_args!("\nthat was seed {seed}; replay it with: {}", replay.command(seed)));
            let arguments = loaded.arguments.clone();
            let options = Options { seed: Some(seed), arguments, ..output.options(io.options(), note) };
            (
                tried,
                Simulated {
                    seed,
                    outcome: simulator.run(loaded.executable.clone(), loaded.start(root), options),
                    output,
                },
            )
        };
        let last = (0..count).map(simulate).find(|(tried, run)| run.outcome.status != 0 || tried + 1 == count);
        last.expect("there is at least one seed").1
    })
}

/// The words of the command that repeats a run, before its seed and after it.
pub(crate) struct Replay(&'static [&'static str], Vec<String>);

impl Replay {
    pub(crate) fn new(start: &'static [&'static str], running: &Running, rest: Vec<String>) -> Arc<Replay> {
        let engine: &[&str] = if running.engine == Some(EngineKind::Interp) { &["--engine", "interp"] } else { &[] };
        Arc::new(Replay(start, engine.iter().map(ToString::to_string).chain(rest).collect()))
    }

    /// A line for a POSIX shell.
    fn command(&self, seed: u64) -> String {
        let seed = seed.to_string();
        let words = self.0.iter().copied().chain(["--seed", &seed]).chain(self.1.iter().map(String::as_str));
        shlex::Quoter::new().allow_nul(true).join(words).expect("only a zero byte can be refused")
    }
}

/// A line on a terminal, which is taken away at the end.
struct Progress {
    count: u64,
    due: Option<Instant>,
    is_shown: bool,
}

impl Progress {
    fn start(count: u64) -> Progress {
        let due = std::io::stderr().is_terminal().then(|| Instant::now() + PROGRESS_PERIOD);
        Progress { count, due, is_shown: false }
    }

    fn show(&mut self, tried: u64) {
        if self.due.is_some_and(|due| due <= Instant::now()) {
            _ = write!(std::io::stderr(), "\rexplored {tried} of {} seeds", self.count);
            (self.due, self.is_shown) = (Some(Instant::now() + PROGRESS_PERIOD), true);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_shown {
            _ = write!(std::io::stderr(), "\r\x1b[K");
        }
    }
}
