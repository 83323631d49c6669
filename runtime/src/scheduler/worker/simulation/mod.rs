//! The state of a simulated run: which tasks are ready, how each has paused, and what the run has cost.

mod acts;
mod crashes;
mod driver;
mod injection;
mod narrator;
mod ready;
mod spinners;
mod strategy;

use foldhash::HashMap;

pub use self::acts::Act;
use self::crashes::Crashes;
pub use self::driver::Simulated;
pub(super) use self::injection::Injected;
use self::injection::Injector;
pub use self::injection::{Injection, InjectionKind};
use self::narrator::NarratorState;
pub use self::narrator::{ActOutcome, Narrator};
use self::ready::Ready;
use self::spinners::Spinners;
use self::strategy::Strategy;
use crate::choices::Choice;
use crate::io::NetworkMode;
use crate::report::{Stop, Telling, Turn};
use crate::rng::Rng;

// What things cost on the virtual clock. If they cost more, a loop that spins for a timer ends sooner. If they cost less,
// busy tasks are less likely to miss a deadline.
pub(super) const STEP_NS: u64 = 100;
const YIELD_NS: u64 = 1000;
const BUDGET_NS: u64 = 20_000;

/// What makes a run a simulated one, on one worker and a virtual clock.
#[derive(Clone, Default)]
pub struct SimulationOptions {
    pub seed: u64,
    /// The run makes exactly these choices, and its seed gives only the script's random numbers.
    pub choices: Option<Vec<Choice>>,
    pub network: NetworkMode,
    pub injection: Option<Injection>,
    /// The run notes what its tasks do, to tell how it came to fail.
    pub story: Option<Telling>,
    /// The run is stopped once its tasks have been busy for longer, on its clock.
    pub most_busy_ns: Option<u64>,
}

pub(super) struct Simulation {
    options: SimulationOptions,
    ready: Ready,
    spinners: Spinners,
    injector: Injector,
    crashes: Crashes,
    /// Each task has its own random numbers, so that a change in the order of tasks leaves its draws alone.
    draws: HashMap<i64, Rng>,
    narrator: NarratorState,
    /// For how long tasks have been busy.
    busy_ns: u64,
    steps_in_turn: u64,
    /// The steps since the last look at the outside world.
    steps_since_poll: u32,
    /// The laps of plain loops and recursions.
    laps: u64,
    /// When the tasks that were left after `main` were cancelled.
    cancelled_rest_at: Option<u64>,
    /// Real time that was spent waiting for the outside world, and is not yet on the clock.
    lag_ns: u64,
    /// The id of the running task, or of the one that ran last.
    running: i64,
    has_running_ended: bool,
    /// When the running task is switched out even if it is alone, because it may be a spinner.
    slice_end: u64,
    /// Why the running task is about to pause, or the last one has, if it does not wait.
    switch: Option<Switch>,
    /// How the running task's last turn ended, until its next step.
    resumed: Option<Pause>,
    paused: HashMap<i64, Pause>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Switch {
    AfterStep,
    /// Plain code has used up its budget, and goes to the back of the queue.
    AfterLaps,
    /// The task is held up for this many nanoseconds.
    HoldUp(u64),
    /// The task pauses only so that the story can see its frames, and goes straight on.
    ForStory,
}

#[derive(Clone, Copy)]
enum Pause {
    /// The task keeps what was left of its budget, since a real run would not have refilled that.
    Switched {
        ticks: i64,
    },
    Waited {
        throws: bool,
    },
}

impl Simulation {
    pub(super) fn new(options: SimulationOptions) -> Simulation {
        let strategy = options.choices.is_none().then(|| Strategy::new(Rng::stream(options.seed, 0)));
        Simulation {
            ready: Ready::new(strategy),
            spinners: Spinners::default(),
            injector: Injector::new(options.injection),
            crashes: Crashes::default(),
            draws: HashMap::default(),
            narrator: NarratorState::default(),
            busy_ns: 0,
            steps_in_turn: 0,
            steps_since_poll: 0,
            laps: 0,
            cancelled_rest_at: None,
            lag_ns: 0,
            running: 0,
            has_running_ended: false,
            slice_end: 0,
            switch: None,
            resumed: None,
            paused: HashMap::default(),
            options,
        }
    }

    /// Returns how far the virtual clock moves when a turn ends in this way.
    pub(super) fn cost_of(stop: Stop) -> u64 {
        match stop {
            Stop::SwitchedOut => 0,
            Stop::Yielded => YIELD_NS,
            Stop::Preempted => BUDGET_NS,
            _ => STEP_NS,
        }
    }

    pub(super) fn busy_ns(&self) -> u64 {
        self.busy_ns
    }

    fn is_over_limit(&self) -> bool {
        self.options.most_busy_ns.is_some_and(|most| self.busy_ns > most)
    }

    /// Returns whether the pause that is under way is a switch.
    pub(super) fn is_switching(&self) -> bool {
        self.switch.is_some()
    }

    /// Returns a random number for the running task.
    pub(super) fn random(&mut self) -> u64 {
        // A real process would not draw the same numbers again after a crash.
        let seed = self.options.seed ^ self.crashes.count.rotate_right(8);
        self.draws.entry(self.running).or_insert_with(|| Rng::stream(seed, self.running)).bits()
    }

    /// Drops all that is known of the tasks, at a crash.
    fn forget_tasks(&mut self) {
        self.ready.clear();
        self.spinners = Spinners::default();
        self.draws.clear();
        self.paused.clear();
        self.cancelled_rest_at = None;
    }

    fn note(&mut self, turn: &Turn) -> Injected {
        let &Turn { task: id, stop, .. } = turn;
        self.busy_ns += turn.end - turn.start;
        if self.switch != Some(Switch::ForStory) {
            self.spinners.recall_after(turn, &mut self.ready);
        }
        self.spinners.note(turn, std::mem::take(&mut self.steps_in_turn));
        self.has_running_ended = stop.is_final();
        if stop.is_final() {
            self.ready.forget(id);
            self.draws.remove(&id);
        }
        if stop.is_final() || stop == Stop::SwitchedOut {
            return Injected::None;
        }
        let injected = self.injector.count_pause(id, stop);
        if stop != Stop::Preempted {
            self.paused.insert(id, Pause::Waited { throws: injected == Injected::Throw });
        }
        injected
    }
}
