//! `vm`: compiles a kl script, and runs it on one of two engines.
//!
//! The binary is a client of the library. It adds the command line, and owns what exists once in a process.

mod arguments;
mod build;
mod commands;
mod doc;
mod dump;
mod durable;
mod explore;
mod fmt;
mod load;
mod lsp;
mod output_files;
mod process;
mod profile;
mod recording;
mod repeated_input;
mod repl;
mod report;
mod run;
mod script_files;
mod test_runner;

use self::arguments::{Cli, Command, Invocation};

fn main() {
    process::prepare();
    if let Some(status) = build::run_if_built() {
        process::exit(status);
    }
    let cli = match Cli::read(commands::named) {
        Invocation::Plain(cli) => cli,
        Invocation::Command(main, words) => process::exit(main(words)),
    };
    let status = match (&cli.command, cli.dump) {
        (Some(Command::Check { paths }), _) => load::check(paths),
        (Some(Command::Test { paths, filter }), _) => test_runner::test(paths, filter, &cli.running),
        (None, Some(stage)) => dump::dump(cli.root(), stage, cli.only.as_deref(), cli.running.passes()),
        (None, None) => run::run(&cli, || {
            if let Some(advice) = commands::advice(&cli.words[0]).filter(|_| !cli.is_code) {
                report::say(format_args!("help: {advice}"));
            }
        }),
    };
    process::exit(status)
}
