//! `vm`: compiles a kl script, and runs it on one of two engines.

mod abi;
mod cli;
mod engines;
mod image;
mod library;
mod natives;

use std::io::Write;
use std::path::Path;

use cli::arguments::{Cli, Command};
use cli::{allocator, compile, dump, run, test_runner};
use kl_runtime::sys;

fn main() {
    allocator::reserve();
    sys::survive_file_size_limit();
    sys::keep_child_statuses();
    let cli = Cli::read();
    let mut loaded = None;
    let status = match (&cli.command, cli.dump) {
        (Some(Command::Check { files }), _) => Ok(compile::check(files)),
        (Some(Command::Test { paths, filter }), _) => Ok(test_runner::test(paths, filter, &cli.running)),
        (None, Some(stage)) => dump::dump(Path::new(&cli.words[0]), stage, cli.only.as_deref()).map(|()| 0),
        (None, None) => run::run(&cli, &mut loaded),
    };
    let (Ok(status) | Err(status)) = status;
    _ = std::io::stdout().flush();
    // The exit handlers that this skips only give memory back, page by page.
    sys::exit_immediately(status)
}
