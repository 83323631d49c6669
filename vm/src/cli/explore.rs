//! `--explore`: simulated runs from one seed after another, up to the first that fails.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use kl_vm::tooling::{Entry, NetworkMode, Options, RunResult, Simulator};

use crate::arguments::{EngineKind, Running};
use crate::load::run_to_end;
use crate::recording::Recording;
use crate::repeated_input::RepeatedIo;
use crate::report::say;

const FIRST_SEED: u64 = 1;

/// Showing progress more often would look smoother, and flicker in a search that ends at once.
const PROGRESS_PERIOD: Duration = Duration::from_millis(200);

/// A series of seeds. With `--seed` alone it has only one.
pub(crate) struct Search {
    first_seed: u64,
    seed_count: u64,
    network: NetworkMode,
    replay: Arc<Replay>,
}

/// The run of one seed.
pub(crate) struct Trial {
    seed: u64,
    pub(crate) result: RunResult,
    pub(crate) output: Recording,
}

impl Search {
    pub(crate) fn new(running: &Running, replay: Replay) -> Search {
        let first_seed = running.seed.unwrap_or(FIRST_SEED);
        Search {
            first_seed,
            seed_count: running.explore.map_or(1, u64::from),
            network: running.network(),
            replay: Arc::new(replay),
        }
    }

    pub(crate) fn seed_count(&self) -> u64 {
        self.seed_count
    }

    /// Returns the first trial that fails, or else the last.
    pub(crate) fn run(&self, entry: Entry<'_>, arguments: &[String], io: &RepeatedIo) -> io::Result<Trial> {
        let mut progress = ProgressLine::start(self.seed_count);
        Simulator::scope(|simulator| {
            let mut tried = 0;
            loop {
                progress.show(tried);
                let seed = self.first_seed.wrapping_add(tried);
                let output = Recording::default();
                let options = Options {
                    seed: Some(seed),
                    network: self.network,
                    arguments: arguments.to_vec(),
                    ..output.options(io)
                };
                let replay = self.replay.clone();
                let reveal = output.reveal(move || {
                    say(format_args!("\nthat was seed {seed}; replay it with: {}", replay.command(seed)));
                });
                let result = run_to_end(entry, options, Some(reveal), Some(simulator))?;
                tried += 1;
                if result.status != 0 || tried == self.seed_count {
                    return Ok(Trial { seed, result, output });
                }
            }
        })?
    }

    /// Says how a trial came to fail, and how to repeat it.
    pub(crate) fn explain(&self, Trial { seed, result, .. }: &Trial) -> String {
        let command = self.replay.command(*seed);
        format!("seed {seed} failed. Its last switches:\n{}replay it with: {command}", result.history)
    }
}

/// The words of the command that repeats a run.
pub(crate) struct Replay {
    before_seed: &'static [&'static str],
    after_seed: Vec<String>,
}

impl Replay {
    pub(crate) fn new(before_seed: &'static [&'static str], running: &Running, rest: Vec<String>) -> Replay {
        let engine: &[&str] = if running.engine == Some(EngineKind::Interp) { &["--engine", "interp"] } else { &[] };
        Replay { before_seed, after_seed: engine.iter().map(ToString::to_string).chain(rest).collect() }
    }

    /// Returns a line for a POSIX shell.
    fn command(&self, seed: u64) -> String {
        let seed = seed.to_string();
        let after_seed = self.after_seed.iter().map(String::as_str);
        let words = self.before_seed.iter().copied().chain(["--seed", &seed]).chain(after_seed);
        shlex::Quoter::new().allow_nul(true).join(words).expect("only a zero byte can be refused")
    }
}

/// A line on a terminal, which is taken away at the end.
struct ProgressLine {
    count: u64,
    due: Option<Instant>,
    is_shown: bool,
}

impl ProgressLine {
    fn start(count: u64) -> ProgressLine {
        let due = io::stderr().is_terminal().then(|| Instant::now() + PROGRESS_PERIOD);
        ProgressLine { count, due, is_shown: false }
    }

    fn show(&mut self, tried: u64) {
        if self.due.is_some_and(|due| due <= Instant::now()) {
            _ = write!(io::stderr(), "\rexplored {tried} of {} seeds", self.count);
            self.due = Some(Instant::now() + PROGRESS_PERIOD);
            self.is_shown = true;
        }
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        if self.is_shown {
            _ = write!(io::stderr(), "\r\x1b[K");
        }
    }
}
