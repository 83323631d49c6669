//! `vm`: compiles a kl script, and runs it on one of two engines.

mod access;
mod cli;
mod compile;
mod context;
mod dump;
mod engine;
mod files;
mod image;
mod interpreter;
mod jit;
mod natives;
mod run;

use std::path::Path;
use std::process::ExitCode;

use cli::{Cli, Command};

#[cfg(not(feature = "system-allocator"))]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let cli = Cli::read();
    let status = match (&cli.command, cli.words.split_first()) {
        (Some(Command::Check { files }), _) => Ok(compile::check(files)),
        (None, Some((script, arguments))) => match cli.dump {
            Some(stage) => dump::dump(Path::new(script), stage, cli.only.as_deref()).map(|()| 0),
            None => {
                let arguments = arguments.iter().map(|word| word.to_string_lossy().into_owned()).collect();
                run::run(Path::new(script), arguments, &cli.running)
            }
        },
        (None, None) => unreachable!("the parser requires one or the other"),
    };
    status.unwrap_or_else(|status| status).into()
}
