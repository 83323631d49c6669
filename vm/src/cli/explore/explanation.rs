//! Explains a failing seed: shrinks its run, and tells the story of what is left.

use std::io;
use std::time::{Duration, Instant};

use kl_vm::tooling::{Choice, ChoiceKind, RunResult, SimulationOptions, SimulationResult, Simulator, Telling, WeakRun};
use parking_lot::Mutex;

use super::progress::ProgressLine;
use super::shrink::{Replayed, leave_out, take_shortcuts};
use super::watcher::watched;
use super::{Search, Trial};

/// Shrinking stops, with the shortest run that it has found, once its runs have been busy for this long on their clocks. That
/// takes a few seconds, and is the same on each machine.
const SHRINKING_BUDGET_NS: u64 = 1_000_000_000;

/// Starting and ending a run counts as this much.
const NS_PER_RUN: u64 = 50_000;

/// Runs that wait for the outside world take time that their clocks do not count as busy.
const SHRINKING_TIME: Duration = Duration::from_secs(15);

/// With other choices a run may never end. It is stopped once it has been busy for this many times as long as the seed's
/// own, and this much more.
const BUSY_FACTOR: u64 = 4;
const BUSY_MARGIN_NS: u64 = 20_000_000;

/// Such a run may also wait for something outside, so it has a limit of the same kind in real time.
const TIME_FACTOR: u32 = 20;
const TIME_MARGIN: Duration = Duration::from_secs(1);

/// Shortcuts take up to thousands of runs, so they are sought only for a run that is busy for less than this.
const CHEAP_RUN_NS: u64 = 1_000_000;

/// More choices than this make a command too long to be of use.
const MAX_CHOICES: usize = 100;

/// A failing trial that is being repeated.
struct Replayer<'a> {
    search: &'a Search<'a>,
    trial: &'a Trial,
    simulator: &'a Simulator,
    /// The latest replay, and the time at which it is stopped.
    latest: &'a Mutex<(WeakRun, Instant)>,
}

impl Search<'_> {
    /// Says how a trial came to fail, and how to repeat it.
    pub(crate) fn explain(&self, trial: &Trial) -> io::Result<String> {
        let seed = trial.seed;
        if self.running.story {
            return Ok(format!("seed {seed} failed after these steps:\n{}", trial.result.simulation.story.trim_end()));
        }
        let latest = &Mutex::new((WeakRun::default(), Instant::now()));
        let stop_if_late = || {
            let (run, due) = latest.lock().clone();
            if let Some(run) = run.upgrade().filter(|_| due <= Instant::now()) {
                run.stop();
            }
        };
        let tell = || Simulator::scope(1, |simulator| Replayer { search: self, trial, simulator, latest }.story());
        let story = watched(stop_if_late, tell)?.concat();
        Ok(format!("seed {seed} failed.\nreplay it with: {}\n\n{story}", self.replay.command(seed, None)))
    }
}

impl Replayer<'_> {
    fn story(&self) -> String {
        if let Some(choices) = self.shortest().filter(|choices| choices.len() <= MAX_CHOICES)
            && let Some(story) = self.tell(Some(&choices))
        {
            let command = self.search.replay.command(self.trial.seed, Some(&choices));
            format!("{}:\n{story}replay that with: {command}", summary(&choices))
        } else if let Some(story) = self.tell(None) {
            format!("No short run was found that fails in the same way. In this one:\n{}", story.trim_end())
        } else {
            "It did not fail in the same way again, so it depends on something outside, such as a file or a real socket.".into()
        }
    }

    fn shortest(&self) -> Option<Vec<Choice>> {
        let (start, mut progress) = (Instant::now(), ProgressLine::start());
        let mut spent_ns = 0;
        let mut replay = |choices: &[Choice]| {
            progress.show(format_args!("shrinking the run of seed {}: {} choices", self.trial.seed, choices.len()));
            let may_go_on = spent_ns < SHRINKING_BUDGET_NS && start.elapsed() < SHRINKING_TIME;
            let result = if may_go_on { self.repeat(Some(choices), None) } else { None };
            spent_ns += NS_PER_RUN + result.as_ref().map_or(0, |result| result.simulation.busy_ns);
            match result {
                Some(result) if self.is_like_the_trial(&result) => {
                    Replayed::Fails(result.simulation.choices.unwrap_or_default())
                }
                Some(result) => Replayed::Passes(result.simulation.passed_up),
                None => Replayed::GaveUp,
            }
        };
        let SimulationResult { choices, busy_ns, .. } = &self.trial.result.simulation;
        let all = choices.as_deref().unwrap_or_default();
        // Most of a seed's choices are switches, and a failure that a delay or a fault has caused seldom needs any.
        let others = Vec::from_iter(all.iter().copied().filter(|choice| choice.kind() != ChoiceKind::Switch));
        let first = [&others, all]
            .into_iter()
            .find_map(|list| if let Replayed::Fails(used) = replay(list) { Some(used) } else { None })?;
        let needed = leave_out(first, &mut replay);
        let is_cheap = *busy_ns < CHEAP_RUN_NS && !self.search.has_outside_effects();
        Some(if is_cheap { take_shortcuts(needed, replay) } else { needed })
    }

    /// Returns the story of the seed's run with these choices, or with its own, if that fails as the trial did.
    fn tell(&self, choices: Option<&[Choice]>) -> Option<String> {
        self.repeat(choices, Some(Telling::Short))
            .filter(|result| self.is_like_the_trial(result))
            .map(|result| result.simulation.story)
    }

    fn repeat(&self, choices: Option<&[Choice]>, story: Option<Telling>) -> Option<RunResult> {
        let given = self.search.running.simulation()?;
        let most_busy_ns = self.trial.result.simulation.busy_ns * BUSY_FACTOR + BUSY_MARGIN_NS;
        let options = SimulationOptions {
            seed: self.trial.seed,
            choices: choices.map(<[Choice]>::to_vec).or(given.choices),
            story,
            most_busy_ns: Some(most_busy_ns),
            ..given
        };
        let margin = if story.is_some() { SHRINKING_TIME } else { TIME_MARGIN };
        let watch = |run| *self.latest.lock() = (run, Instant::now() + self.trial.real_time * TIME_FACTOR + margin);
        self.search.trial(options, self.simulator, watch).ok().map(|trial| trial.result)
    }

    fn is_like_the_trial(&self, result: &RunResult) -> bool {
        let how = |result: &RunResult| (result.exit_state, result.status, result.simulation.likeness);
        how(result) == how(&self.trial.result)
    }
}

fn summary(choices: &[Choice]) -> String {
    let kinds = [
        (ChoiceKind::Switch, "switch", "switches"),
        (ChoiceKind::Delay, "delay", "delays"),
        (ChoiceKind::Fault, "network fault", "network faults"),
        (ChoiceKind::Save, "checkpoint", "checkpoints"),
        (ChoiceKind::Crash, "crash", "crashes"),
    ];
    let count = |(kind, one, many)| match choices.iter().filter(|choice| choice.kind() == kind).count() {
        0 => None,
        1 => Some(format!("1 {one}")),
        count => Some(format!("{count} {many}")),
    };
    match &Vec::from_iter(kinds.into_iter().filter_map(count))[..] {
        [] => "It fails even in the plain order, with no switch or fault".into(),
        [only] => format!("It still fails with only {only} (*)"),
        [first @ .., last] => format!("It still fails with only {} and {last} (*)", first.join(", ")),
    }
}
