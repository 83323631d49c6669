//! The options and commands of `vm`.

use std::ffi::{OsStr, OsString};
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};
use kl_vm::tooling::ide::identity;
use kl_vm::tooling::{
    COMPILE_AFTER, Choice, Injection, InjectionKind, Mode, NetworkMode, Passes, Root, SimulationOptions, Telling,
};

use crate::output_files::{is_named_like_script, is_same_file};

const FIRST_SEED: u64 = 1;

/// The value of `--choices` that asks for the plain order.
pub(crate) const NO_CHOICES: &str = "none";

const USAGE: &str = "\
vm [OPTIONS] FILE [ARGS]...
       vm [OPTIONS] -e CODE [ARGS]...
       vm check [PATH]...
       vm test [PATH]...
       vm fmt [--check] [PATH]...
       vm doc [NAME]
       vm repl
       vm lsp
       vm build FILE -o TOOL
       vm durable resume|status|send|cancel|check DIR ...";

const AFTER_HELP: &str = "\
More commands, each with a --help of its own:
  fmt      Format files, and the `.kl` files under folders
  doc      Print a module, a type or a function of the library
  repl     Run statements as they are typed
  lsp      Serve an editor
  build    Make one executable of a script and its imports
  durable  Inspect, resume or message a program that was started with --durable

Exit status: 0 for success, 1 for an uncaught error or a failed test, 2 for a usage or compile error, 3 for a deadlock.";

/// Runs a kl script.
#[derive(Parser)]
#[command(name = "vm", version, override_usage = USAGE, after_help = AFTER_HELP)]
#[command(subcommand_negates_reqs = true, disable_help_subcommand = true, arg_required_else_help = true)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,

    #[command(flatten)]
    pub(crate) running: Running,

    /// Save the program in this folder as it runs, and go on from there after a crash
    #[arg(long, value_name = "DIR", conflicts_with_all = ["dump", "seed", "explore", "crashes"])]
    pub(crate) durable: Option<PathBuf>,

    /// Print a stage of compilation instead of running [default: woven]
    #[arg(long, value_name = "STAGE", num_args = 0..=1, require_equals = true, default_missing_value = "woven")]
    pub(crate) dump: Option<Stage>,

    /// Dump only this function
    #[arg(long, value_name = "NAME", requires = "dump")]
    pub(crate) only: Option<String>,

    /// Write each task's turns to this file, as a trace that Perfetto opens
    #[arg(long, value_name = "FILE", conflicts_with_all = ["explore", "story"])]
    pub(crate) timeline: Option<PathBuf>,

    /// Sample where the time goes, show the top ten on standard error, and write a file that speedscope opens
    #[arg(long, value_name = "OUT", conflicts_with_all = ["dump", "seed", "explore", "crashes", "trace_fiber"])]
    pub(crate) profile: Option<PathBuf>,

    /// Have the Nth pause cancel its task or throw: `cancel:N` or `throw:N`
    #[arg(long, hide = true, requires = "seed", value_parser = fault)]
    pub(crate) fault: Option<Injection>,

    /// Run these statements as the body of `main`, with the standard modules at hand; what follows is their arguments
    #[arg(short = 'e', value_name = "CODE", num_args = 1.., allow_hyphen_values = true, conflicts_with = "durable")]
    code: Vec<OsString>,

    /// Whether the first of the words is the code of `-e`.
    #[arg(skip)]
    pub(crate) is_code: bool,

    /// The script, and then its own arguments
    #[arg(value_name = "FILE", required_unless_present = "code", trailing_var_arg = true)]
    pub(crate) words: Vec<OsString>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Compile files, and the `.kl` files under folders, without running them, and show warnings too
    Check {
        /// Scripts, and folders to search for them
        #[arg(value_name = "PATH", default_value = ".")]
        paths: Vec<PathBuf>,
    },
    /// Run the `test` items of files, and of the `.kl` files under folders
    Test {
        /// Scripts, and folders to search for them
        #[arg(value_name = "PATH", default_value = ".")]
        paths: Vec<PathBuf>,

        /// Run only the tests whose names contain this
        #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
        filter: String,
    },
}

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
    crashes: bool,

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

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Stage {
    /// The syntax tree
    Ast,
    /// Bytecode, before weaving
    Ir,
    /// Woven bytecode, which both engines run
    Woven,
    /// The JIT's own form, as its passes leave it
    Ssa,
    /// What the JIT gives Cranelift
    Clif,
    /// Machine code
    Asm,
}

#[derive(Clone)]
struct ChoiceList(Vec<Choice>);

fn choices(text: &str) -> Result<ChoiceList, &'static str> {
    text.split(',').filter(|_| text != NO_CHOICES).map(str::parse).collect::<Result<_, _>>().map(ChoiceList)
}

fn without(names: &str) -> Result<(Passes, String), String> {
    Ok((Passes::without(names)?, names.into()))
}

fn fault(text: &str) -> Result<Injection, &'static str> {
    let (kind, pause) = match text.split_once(':') {
        Some(("cancel", pause)) => (InjectionKind::Cancel, pause),
        Some(("throw", pause)) => (InjectionKind::Throw, pause),
        _ => return Err("write `cancel:N` or `throw:N`"),
    };
    Ok(Injection { kind, pause: pause.parse().map_err(|_| "N is the number of a pause")? })
}

/// Takes the words of the command line, without the command's name, and returns the exit status.
pub(crate) type CommandMain = fn(Vec<OsString>) -> u8;

#[expect(clippy::large_enum_variant, reason = "a process has one")]
pub(crate) enum Invocation {
    Plain(Cli),
    /// The words are those of the command line, without the command's name.
    Command(CommandMain, Vec<OsString>),
}

impl Cli {
    /// All that follows the script's name is its own, unless that starts with `--dump`.
    pub(crate) fn read(command_named: fn(&OsStr) -> Option<CommandMain>) -> Invocation {
        let mut words: Vec<OsString> = std::env::args_os().collect();
        let mut cli = Cli::parse_from(&words);
        let script = words.len() - cli.words.len();
        cli.is_code = !cli.code.is_empty();
        cli.words.splice(..0, cli.code.drain(..));
        if let Some(main) = cli.words.first().filter(|_| !cli.is_code).and_then(|word| command_named(word)) {
            words.remove(script);
            return Invocation::Command(main, words);
        }
        cli.refuse_options_of_a_script();
        cli.refuse_simulation_without_seed();
        cli.refuse_reports_that_overwrite();
        let is_dump = |word: &OsString| word == "--dump" || word.as_encoded_bytes().starts_with(b"--dump=");
        if cli.is_code || !cli.words.get(1).is_some_and(is_dump) {
            return Invocation::Plain(cli);
        }
        words[script..].rotate_left(1);
        Invocation::Plain(Cli::parse_from(words))
    }

    pub(crate) fn root(&self) -> Root<'_> {
        let first = &self.words[0];
        if self.is_code { Root::Code(first.as_encoded_bytes()) } else { Root::File(Path::new(first)) }
    }

    /// A simulated network needs the virtual clock. `vm test` takes seed 1 for it, but a script would lose its real time.
    fn refuse_simulation_without_seed(&self) {
        let Running { seed, explore, crashes, .. } = self.running;
        if self.command.is_none() && self.running.is_simulated() && seed.is_none() && explore.is_none() {
            let subject = if crashes { "`--crashes`" } else { "a simulated network" };
            let message = format!("{subject} needs `--seed N` or `--explore N`");
            Cli::command().error(ErrorKind::MissingRequiredArgument, message).exit();
        }
    }

    fn refuse_reports_that_overwrite(&self) {
        // A report that is named like a script is refused when it is created.
        let script = self.words.first().filter(|_| !self.is_code).map(Path::new);
        let is_script =
            |report: &Path| script.is_some_and(|it| is_same_file(report, it)) && !is_named_like_script(report);
        let message = match (&self.profile, &self.timeline) {
            (Some(profile), Some(timeline)) if identity(profile) == identity(timeline) => {
                "`--profile` and `--timeline` each need a file of their own"
            }
            (Some(profile), _) if is_script(profile) => "`--profile` would overwrite the script",
            (_, Some(timeline)) if is_script(timeline) => "`--timeline` would overwrite the script",
            _ => return,
        };
        Cli::command().error(ErrorKind::ArgumentConflict, message).exit();
    }

    /// These options describe one run or one dump, which neither command makes.
    fn refuse_options_of_a_script(&self) {
        let command = match self.command {
            Some(Command::Check { .. }) => "check",
            Some(Command::Test { .. }) => "test",
            None => return,
        };
        let given = [
            ("--dump", self.dump.is_some()),
            ("--timeline", self.timeline.is_some()),
            ("--profile", self.profile.is_some()),
            ("--fault", self.fault.is_some()),
            ("--durable", self.durable.is_some()),
            ("-e", self.is_code),
        ];
        if let Some((option, _)) = given.into_iter().find(|&(_, is_given)| is_given) {
            let message = format!("`{option}` is for one script, and cannot be used with `vm {command}`");
            Cli::command().error(ErrorKind::ArgumentConflict, message).exit();
        }
    }
}
