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

fn main() {
    allocator::reserve();
    survive_file_size_limit();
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

/// Has a write past `ulimit -f` fail, instead of ending the process. A handler, unlike ignoring the signal, is not
/// passed on to children.
fn survive_file_size_limit() {
    extern "C" fn do_nothing(_: libc::c_int) {}
    // SAFETY: a handler that does nothing is safe at any point of any thread.
    unsafe {
        if libc::signal(libc::SIGXFSZ, do_nothing as *const () as libc::sighandler_t) == libc::SIG_IGN {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        }
    }
}
