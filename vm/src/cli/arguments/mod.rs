//! The options and commands of `vm`.

mod running;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand, ValueEnum};
use kl_vm::tooling::ide::identity;
use kl_vm::tooling::{Injection, InjectionKind, Root};

pub(crate) use self::running::{EngineKind, NO_CHOICES, Running, TraceForm};
use crate::output_files::{is_named_like_script, is_same_file};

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
#[derive(Parser, Default)]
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
        let is_dump = |word: &OsString| word == "--dump" || word.as_encoded_bytes().starts_with(b"--dump=");
        // Most runs have no option, and to build the parser takes a tenth of the start of a small script.
        let is_script = |word: &[u8]| word.ends_with(b".kl") && !word.starts_with(b"-");
        if words.get(1).is_some_and(|word| is_script(word.as_encoded_bytes())) && !words.get(2).is_some_and(is_dump) {
            return Invocation::Plain(Cli { words: words.split_off(1), ..Cli::default() });
        }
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
