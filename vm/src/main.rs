//! `vm`: compiles a kl script, and runs it on one of two engines.

mod access;
#[cfg(not(feature = "system-allocator"))]
mod allocator;
mod cli;
mod compile;
mod context;
mod dump;
mod engine;
mod explore;
mod extra_stack;
mod files;
mod generator;
mod image;
mod interpreter;
mod jit;
mod load;
mod natives;
mod pages;
mod recording;
mod run;
mod test_runner;

use std::io::Write;
use std::path::Path;

use cli::{Cli, Command};

fn main() {
    let cli = Cli::read();
    let status = match (&cli.command, cli.dump) {
        (Some(Command::Check { files }), _) => Ok(compile::check(files)),
        (Some(Command::Test { paths, filter }), _) => Ok(test_runner::test(paths, filter, &cli.running)),
        (None, Some(stage)) => dump::dump(Path::new(&cli.words[0]), stage, cli.only.as_deref()).map(|()| 0),
        (None, None) => run::run(&cli),
    };
    let (Ok(status) | Err(status)) = status;
    _ = std::io::stdout().flush();
    // SAFETY: it takes no pointer. The exit handlers that it skips only give memory back, page by page.
    unsafe { libc::_exit(status.into()) }
}
