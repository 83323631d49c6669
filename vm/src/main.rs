//! `vm`: compiles a kl script, and runs it on one of two engines.

mod access;
#[cfg(not(feature = "system-allocator"))]
mod allocator;
mod cli;
mod compile;
mod context;
mod dump;
mod engine;
mod files;
mod generator;
mod image;
mod interpreter;
mod jit;
mod natives;
mod run;

use std::io::Write;
use std::path::Path;

use cli::{Cli, Command};

fn main() {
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
    let (Ok(status) | Err(status)) = status;
    _ = std::io::stdout().flush();
    // SAFETY: it takes no pointer. The exit handlers that it skips only give memory back, page by page.
    unsafe { libc::_exit(status.into()) }
}
