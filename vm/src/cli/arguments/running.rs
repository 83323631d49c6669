//! The options that say how a script runs, which several commands share.

use std::num::{NonZeroU64, NonZeroUsize};

use clap::{Args, ValueEnum};
use kl_vm::tooling::{COMPILE_AFTER, Choice, Mode, NetworkMode, Passes, SimulationOptions, Telling};

const FIRST_SEED: u64 = 1;

/// The value of `--choices` that asks for the plain order.
pub(crate) const NO_CHOICES: &str = "none";

#[derive(Args)]
pub(crate) struct Running {
    /// What runs the woven bytecode [default: jit, or interp where that cannot run]
    #[arg(long, global = true)]
    pub(crate) engine: Option<EngineKind>,

    /// The most threads that run tasks at once; 1 fixes the order of a run [default: one for each core]
    #[arg(long, global = true, value_name = "N")]
    pub(crate) workers: Option<NonZeroUsize>,

    /// Simulate a run: one thread, a virtual clock, and an order and random numbers that come from this seed
    #[arg(long, global = true, value_name = "N")]
    pub(crate) seed: Option<u64>,

    /// Simulate runs from this many seeds, starting at --seed or 1, and report the lowest that fails
    #[arg(long, global = true, value_name = "N")]
    pub(crate) explore: Option<NonZeroU64>,

    /// Make only these switches and faults, as a search has listed them
    #[arg(long, global = true, value_name = "LIST", requires = "seed", conflicts_with = "explore", value_parser = choices)]
    choices: Option<ChoiceList>,

    /// If the run fails, tell each step that led there
    #[arg(long, global = true, requires = "seed", conflicts_with = "explore")]
    pub(crate) story: bool,

    /// With --seed, --explore or `vm test`: save, crash and restore the program at points that follow from the seed
    #[arg(long, global = true)]
    pub(super) crashes: bool,

    /// Fail with status 3 when a task waits for what can never come, unless it is in the background
    #[arg(long, global = true)]
    pub(crate) strict: bool,

    /// Where the sockets of --seed, --explore and `vm test` lead
    #[arg(long, global = true, value_name = "KIND", default_value = "real")]
    network: Network,

    /// Show each step of the pausing protocol on standard error; selects the interpreter
    #[arg(long, global = true, value_name = "FORM", num_args = 0..=1, require_equals = true, default_missing_value = "brief")]
    pub(crate) trace_fiber: Option<TraceForm>,

    /// Show counts of tasks, pauses and more on standard error at exit
    #[arg(long, global = true)]
    pub(crate) stats: bool,

    /// Interpret code this many times over before compiling it; 0 compiles all that runs
    #[arg(long, global = true, value_name = "N", default_value_t = COMPILE_AFTER)]
    pub(crate) compile_after: u32,

    /// Switch passes of the optimiser off, by their names with commas between, or `all`
    #[arg(long, global = true, value_name = "PASSES", value_parser = without)]
    without: Option<(Passes, String)>,

    /// Count objects, and fail with status 70 if a run that ends every task leaves any
    #[arg(long, global = true, hide = true)]
    pub(crate) check_leaks: bool,

    /// Start all workers at once, and move tasks between them often
    #[arg(long, global = true, hide = true)]
    pub(crate) stress: bool,

    /// Stop a durable run at a checkpoint after this many turns, with status 1
    #[arg(long, global = true, hide = true, value_name = "N")]
    pub(crate) stop_after: Option<u64>,
}

/// These are the values that clap gives when there is no option.
impl Default for Running {
    fn default() -> Running {
        Running {
            engine: None,
            workers: None,
            seed: None,
            explore: None,
            choices: None,
            story: false,
            crashes: false,
            strict: false,
            network: Network::Real,
            trace_fiber: None,
            stats: false,
            compile_after: COMPILE_AFTER,
            without: None,
            check_leaks: false,
            stress: false,
            stop_after: None,
        }
    }
}

impl Running {
    pub(crate) fn passes(&self) -> Passes {
        self.without.as_ref().map_or(Passes::ALL, |&(passes, _)| passes)
    }

    pub(crate) fn is_simulated(&self) -> bool {
        self.seed.is_some() || self.explore.is_some() || self.network != Network::Real || self.crashes
    }

    pub(crate) fn mode(&self) -> Mode {
        match (self.crashes, self.is_simulated()) {
            (true, _) => Mode::Crashing,
            (false, true) => Mode::Simulated,
            (false, false) => Mode::Real,
        }
    }

    /// Returns the options of the first simulated run, if there is one.
    pub(crate) fn simulation(&self) -> Option<SimulationOptions> {
        self.is_simulated().then(|| SimulationOptions {
            seed: self.seed.unwrap_or(FIRST_SEED),
            choices: self.choices.as_ref().map(|list| list.0.clone()),
            network: self.network(),
            story: self.story.then_some(Telling::Whole),
            ..SimulationOptions::default()
        })
    }

    /// Returns the options, apart from the seed and the choices, that a simulated run needs to be repeated.
    pub(crate) fn options_of_a_replay(&self) -> Vec<String> {
        let network = self.network.to_possible_value().filter(|_| self.network != Network::Real);
        let mut words = Vec::from_iter(self.strict.then_some("--strict"));
        words.extend(self.crashes.then_some("--crashes"));
        words.extend(network.iter().flat_map(|network| ["--network", network.get_name()]));
        words.extend(self.without.iter().flat_map(|(_, names)| ["--without", names]));
        if self.engine == Some(EngineKind::Interp) {
            words.extend(["--engine", "interp"]);
        }
        words.into_iter().map(String::from).collect()
    }

    pub(crate) fn network(&self) -> NetworkMode {
        match self.network {
            Network::Real => NetworkMode::Real,
            Network::Simulated => NetworkMode::Simulated,
            Network::Faulty => NetworkMode::Faulty,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Network {
    /// The machine's own
    Real,
    /// In memory, on the virtual clock
    Simulated,
    /// The same, with delays, resets and partitions that follow from the seed
    Faulty,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum TraceForm {
    /// One line for each step
    Brief,
    /// Indented by depth, with the captured values and each pause and resume
    Full,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum EngineKind {
    /// Native code for whatever runs often
    Jit,
    /// An interpreter that follows the protocol to the letter
    Interp,
}

#[derive(Clone)]
struct ChoiceList(Vec<Choice>);

fn choices(text: &str) -> Result<ChoiceList, &'static str> {
    text.split(',').filter(|_| text != NO_CHOICES).map(str::parse).collect::<Result<_, _>>().map(ChoiceList)
}

fn without(names: &str) -> Result<(Passes, String), String> {
    Ok((Passes::without(names)?, names.into()))
}
